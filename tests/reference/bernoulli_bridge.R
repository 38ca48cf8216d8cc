# Bridge sampling in brms for a Bernoulli mixed model, with and without its slope. Writes bernoulli_bridge.json.
suppressMessages(library(brms))
set.seed(5)
data <- expand.grid(item = 1:12, subj = 1:20)
data$x <- (data$item + data$subj) %% 2 - 0.5
eta <- 0.6 + rnorm(20, 0, 0.8)[data$subj] + (0.7 + rnorm(20, 0, 0.5)[data$subj]) * data$x + rnorm(12, 0, 0.5)[data$item]
data$y <- rbinom(nrow(data), 1, plogis(eta))
shared <- prior(normal(0, 1.5), class = Intercept) + prior(normal(0, 1), class = sd) + prior(lkj(2), class = cor)

evidence <- function(formula, priors) {
  fit <- brm(formula, data, bernoulli(), priors, iter = 11000, warmup = 1000, seed = 1, refresh = 0,
             control = list(adapt_delta = 0.95), save_pars = save_pars(all = TRUE), backend = "rstan")
  logs <- bridge_sampler(fit, repetitions = 10, silent = TRUE)$logml
  # Repetitions share the draws, so their spread understates the error; the formula's figure includes the draws'.
  error <- bridgesampling::error_measures(bridge_sampler(fit, silent = TRUE))$cv
  summary <- posterior_summary(fit, variable = "^(b|sd|cor)_", regex = TRUE)
  list(log = mean(logs), error = error, mean = as.list(summary[, "Estimate"]), sd = as.list(summary[, "Est.Error"]))
}

jsonlite::write_json(
  list(
    versions = sapply(c("brms", "rstan", "bridgesampling"), function(p) as.character(packageVersion(p)), simplify = FALSE),
    data = as.list(data),
    full = evidence(y ~ x + (x | subj) + (1 | item), shared + prior(normal(0, 1), class = b)),
    null = evidence(y ~ 1 + (x | subj) + (1 | item), shared)
  ),
  "bernoulli_bridge.json", auto_unbox = TRUE, digits = 8
)
