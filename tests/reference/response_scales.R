# Writes response_scales.json. Run it from this folder: Rscript response_scales.R
# qdrg() takes posterior draws from any source, so no model is fitted.
library(emmeans)
set.seed(7)

data <- expand.grid(f = c("a", "b", "c"), g = c("p", "q"))[rep(1:6, 2), ]
data$y <- round(runif(12, 0.2, 0.8), 2)
data$n <- c(1, 9, 2, 5, 1, 7, 3, 2, 2, 8, 1, 4)
draws <- round(matrix(rnorm(240, c(1, 0.2, 0.4, 0.1, -0.2, 0.3), 0.1), 40, byrow = TRUE), 3)
colnames(draws) <- colnames(model.matrix(~ f * g, data))

grid_of <- function(left, link = NULL, rows = data) {
  qdrg(as.formula(paste(left, "~ f * g")), rows, mcmc = draws, link = link)
}
columns <- function(table) lapply(as.data.frame(summary(table)), function(x) I(if (is.factor(x)) as.character(x) else x))
tables <- function(grid) {
  means <- emmeans(grid, "f", by = "g", type = "response")
  lapply(list(
    means = means, eff = contrast(means), pairwise = contrast(means, "pairwise"), poly = contrast(means, "poly"),
    interaction = contrast(means, interaction = "consec", by = NULL),
    custom = contrast(means, list(first = c(1, -0.5, -0.5))), sum = contrast(means, list(sum = c(1, 1, 0))),
    twice = contrast(contrast(means, "consec"), "pairwise")
  ), columns)
}
lefts <- c("log(y)", "log2(y)", "log10(y)", "sqrt(y)", "log(y + 1)", "sqrt(y + 0.5)", "asin(sqrt(y))")
repeated <- grid_of("y", rows = data[rep(1:12, data$n), ])
weightings <- c("proportional", "outer", "cells")

jsonlite::write_json(
  list(
    emmeans = format(packageVersion("emmeans")), data = as.list(data), draws = unname(draws),
    transforms = sapply(lefts, function(left) tables(grid_of(left)), simplify = FALSE),
    links = sapply(c("log", "logit", "probit"), function(link) tables(grid_of("y", link)), simplify = FALSE),
    repeated = sapply(weightings, function(w) columns(emmeans(repeated, "f", weights = w)), simplify = FALSE)
  ),
  "response_scales.json", digits = 9, auto_unbox = TRUE
)
