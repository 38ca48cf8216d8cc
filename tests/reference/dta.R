# Diagnostic accuracy models with a covariate, on simulated tables. Run in this folder: Rscript dta.R
suppressMessages({library(brms); library(lme4); library(jsonlite)})
set.seed(1)
k <- 28
studies <- data.frame(study = sprintf("s%02d", 1:k), setting = rep(c("clinic", "community"), k / 2),
                      age = round(rnorm(k), 2))
community <- studies$setting == "community"
threshold <- rnorm(k, -0.3 + 0.5 * community, 0.6)
accuracy <- rnorm(k, 3.4 - 0.8 * community + 0.3 * studies$age, 0.7)
shape <- 0.3
ill <- sample(15:120, k, TRUE)
well <- sample(30:300, k, TRUE)
studies$TP <- rbinom(k, ill, plogis((threshold + accuracy / 2) * exp(-shape / 2)))
studies$FP <- rbinom(k, well, plogis((threshold - accuracy / 2) * exp(shape / 2)))
studies$FN <- ill - studies$TP
studies$TN <- well - studies$FP

long <- rbind(
  transform(studies, sensitivity = 1, specificity = 0, status = 0.5, correct = TP, positive = TP, n = ill),
  transform(studies, sensitivity = 0, specificity = 1, status = -0.5, correct = TN, positive = FP, n = well))
long$community <- as.numeric(long$setting == "community")

ml <- glmer(cbind(correct, n - correct) ~ 0 + sensitivity + specificity + sensitivity:community +
              specificity:community + (0 + sensitivity + specificity | study), long, binomial)

described <- function(fit) {
  draws <- posterior::subset_draws(as_draws_df(fit), "^(b|sd|cor)_", regex = TRUE)
  table <- as.data.frame(posterior::summarise_draws(draws, "mean", "sd", "mcse_mean"))
  list(draws = table, divergences = sum(subset(nuts_params(fit), Parameter == "divergent__")$Value))
}
sampled <- function(formula, family, prior) {
  described(brm(formula, long, family, prior, iter = 5000, warmup = 1000, seed = 1, refresh = 0,
                backend = "cmdstanr", control = list(adapt_delta = 0.9)))
}
hsroc <- sampled(
  bf(positive | trials(n) ~ (threshold + accuracy * status) * exp(-shape * status),
     threshold ~ 1 + setting + (1 | study), accuracy ~ 1 + setting + age + (1 | study), shape ~ 1 + setting, nl = TRUE),
  binomial(),
  prior(normal(0, 1.5), nlpar = "threshold") + prior(normal(0, 3), nlpar = "accuracy") +
    prior(normal(0, 0.75), nlpar = "shape") + prior(normal(0, 0.75), class = "sd", nlpar = "threshold") +
    prior(normal(0, 1.5), class = "sd", nlpar = "accuracy"))
bivariate <- sampled(
  correct | trials(n) ~ 0 + sensitivity + specificity + sensitivity:community + specificity:community +
    (0 + sensitivity + specificity | study),
  binomial(), prior(normal(0, 2), class = "b") + prior(normal(0, 1), class = "sd") + prior(lkj(2), class = "cor"))

versions <- sapply(c("brms", "lme4", "cmdstanr"), function(name) as.character(packageVersion(name)))
write_json(list(versions = as.list(versions), data = as.list(studies), hsroc = hsroc, bivariate = bivariate,
                glmer = list(estimate = as.list(fixef(ml)), se = as.list(setNames(sqrt(diag(vcov(ml))), names(fixef(ml)))))),
           "dta.json", auto_unbox = TRUE, digits = 6)
