# Writes prediction.json. Run it from this folder: Rscript prediction.R
library(brms)
set.seed(1)

data <- data.frame(f = rep(c("p", "q", "r"), 10), x = round(rnorm(30, 5, 2), 2),
                   g = rep(c("a", "b", "c", "d", "e"), each = 6), h = rep(c("u", "v"), 15))
group <- as.integer(factor(data$g))
data$y <- round(c(p = 1, q = 2, r = 4)[data$f] + rnorm(5)[group] + (0.5 + rnorm(5, 0, 0.3)[group]) * (data$x - 5) +
                  rnorm(30, 0, 0.7), 2)
data$y[7] <- data$y[7] + 4  # an outlier, for a high Pareto k
# These rows lack a level of each factor, and have their own mean and sd of x.
newdata <- data.frame(f = c("r", "r", "q", "r"), x = c(1.5, 9, 4.25, 12), g = c("e", "a", "e", "c"),
                      h = c("v", "v", "u", "u"), y = c(2.1, 6.4, 1.2, 7.7))

coded <- transform(data, f = factor(f))
contrasts(coded$f) <- contr.sum(3)
formula <- "y ~ f + scale(x) + (scale(x) | g) + (1 | h)"
fit <- brm(formula, coded, prior = prior(normal(0, 1), class = sd), chains = 2, iter = 1150, warmup = 1000, seed = 1,
           control = list(adapt_delta = 0.95), backend = "cmdstanr", refresh = 0)

shown <- c(1, 150, 300)  # the draws whose values are kept
predictions <- function(newdata, re_formula) {
  call <- function(f, ...) f(fit, newdata = newdata, re_formula = re_formula, ...)
  list(
    posterior_linpred = call(posterior_linpred)[shown, ], posterior_epred = call(posterior_epred)[shown, ],
    log_lik = call(log_lik)[shown, ], fitted = call(fitted), residuals = call(residuals, method = "posterior_epred"),
    bayes_R2 = call(bayes_R2)
  )
}
re_formulas <- list(all = NULL, "NA" = NA, "(1 | h)" = ~ (1 | h), "(1 | g)" = ~ (1 | g),
                    "(scale(x) | g)" = ~ (scale(x) | g))
criterion <- function(result) list(estimates = result$estimates, pointwise = as.list(as.data.frame(result$pointwise)))
leave_one_out <- loo(fit)

# A second model's log-likelihood from the same draws, for a comparison: sigma is doubled.
mu <- posterior_linpred(fit)
wide <- dnorm(matrix(data$y, nrow(mu), ncol(mu), byrow = TRUE), mu, 2 * as.data.frame(fit)$sigma, log = TRUE)
comparison <- loo::loo_compare(list(wide = loo::waic(wide), fit = loo::waic(log_lik(fit))))
weights <- weights(loo(fit, save_psis = TRUE)$psis_object, log = FALSE)
below <- pnorm(matrix(data$y, nrow(mu), ncol(mu), byrow = TRUE), mu, as.data.frame(fit)$sigma)

draws <- as.data.frame(fit)
packages <- c("brms", "loo", "posterior")
jsonlite::write_json(
  list(
    versions = sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE),
    formula = formula, data = as.list(data), newdata = as.list(newdata), chains = 2, shown = shown,
    draws = as.list(draws[grep("^(Intercept|b_[^I]|sd_|cor_|sigma|r_)", names(draws))]),
    fitted_rows = lapply(re_formulas, predictions, newdata = NULL),
    new_rows = lapply(re_formulas, predictions, newdata = newdata),
    robust_R2 = bayes_R2(fit, robust = TRUE, probs = c(0.1, 0.5)), R2_draws = bayes_R2(fit, summary = FALSE)[shown],
    loo = c(criterion(leave_one_out), leave_one_out$diagnostics), waic = criterion(waic(fit)),
    loo_pit = colSums(weights * below),
    comparison = list(models = rownames(comparison), table = as.list(as.data.frame(unclass(comparison))))
  ),
  "prediction.json", digits = I(10), auto_unbox = TRUE
)
