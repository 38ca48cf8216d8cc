# The brms side of after_fit.py. Its last line of output holds each call's seconds.
suppressMessages({library(brms); library(cmdstanr)})
job <- jsonlite::fromJSON(commandArgs(TRUE)[1])
data <- read.csv(job$data, stringsAsFactors = TRUE)
fit <- brm(as.formula(job$formula), data, prior = prior(normal(0, 1)),
           cores = 2, seed = 1, backend = "cmdstanr", refresh = 0, silent = 2)
calls <- list(
  posterior_linpred = posterior_linpred, posterior_epred = posterior_epred, posterior_predict = posterior_predict,
  fitted = fitted, predict = predict, residuals = residuals, log_lik = log_lik, loo = loo, waic = waic,
  bayes_R2 = bayes_R2, conditional_effects = conditional_effects,
  pp_check = function(fit) ggplot2::ggsave(tempfile(fileext = ".png"), pp_check(fit), width = 6, height = 4, dpi = 100)
)
if (requireNamespace("emmeans", quietly = TRUE)) calls$emmeans <- function(fit) summary(emmeans::emmeans(fit, "cond"))
if (requireNamespace("tidybayes", quietly = TRUE)) {
  calls$spread_draws <- function(fit) tidybayes::spread_draws(fit, r_subj[subj, term], b_Intercept)
}
seconds <- lapply(calls[intersect(job$names, names(calls))], function(call) system.time(call(fit))[["elapsed"]])
cat(jsonlite::toJSON(seconds, auto_unbox = TRUE), "\n")
