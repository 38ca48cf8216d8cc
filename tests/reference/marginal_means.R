# Writes marginal_means.json. Run it from this folder: Rscript marginal_means.R
library(brms)
library(emmeans)
set.seed(4)

n <- 150
data <- data.frame(
  type = sample(c("neg", "no-go", "pos"), n, TRUE, c(0.5, 0.3, 0.2)), group = sample(c("ctl", "pat"), n, TRUE, c(2, 1)),
  dose = sample(c(1, 2, 4, 8), n, TRUE, 4:1), male = rbinom(n, 1, 0.3), x = round(rnorm(n, 3), 2),
  w = round(runif(n, 1, 9), 2), subj = sample(c("s1", "s2", "s3", "s4"), n, TRUE)
)
data$y <- round(with(data, (type == "pos") * (group == "pat") + 0.2 * x^2 + 0.1 * dose + rnorm(n)), 2)
data$dose <- factor(data$dose)
formula <- "y ~ type * group + dose + male + group * poly(x, 2) + scale(w) + x:w + (1 | subj)"
fit <- brm(formula, data, prior = prior(normal(0, 5)), chains = 1, iter = 340,
           warmup = 300, seed = 1, backend = "cmdstanr", refresh = 0)

columns <- function(table) lapply(as.data.frame(table), function(x) if (is.factor(x)) as.character(x) else x)
cells <- emmeans(fit, "type", by = "group")
both <- emmeans(fit, c("type", "group"))
doses <- emmeans(fit, "dose")
# The default step of emtrends is one-sided and a thousandth of the range; a small one gives the derivative.
slopes <- emtrends(fit, "group", var = "x", at = list(x = 4), delta.var = 1e-7)
means <- list(
  cells = cells, both = both, doses = doses, male = emmeans(fit, "male"),
  at = emmeans(fit, "x", by = "group", at = list(x = c(2, 4.5), type = c("pos", "neg"))),
  proportional = emmeans(fit, "type", weights = "proportional"), outer = emmeans(fit, "dose", weights = "outer"),
  weighted_cells = emmeans(fit, "type", weights = "cells"), flat = emmeans(fit, "type", weights = "flat"),
  narrow = summary(cells, level = 0.8), eff = contrast(cells), pairwise = contrast(cells, "pairwise"),
  revpairwise = contrast(doses, "revpairwise"), consec = contrast(doses, "consec"), poly = contrast(doses, "poly"),
  control = contrast(cells, "trt.vs.ctrl"), last = contrast(cells, "trt.vs.ctrl", ref = 3),
  all_pairs = contrast(both, "pairwise"), regrouped = contrast(cells, "pairwise", by = "type"),
  interaction = contrast(both, interaction = c("consec", "pairwise")),
  wide_interaction = contrast(emmeans(fit, c("type", "dose"), weights = "cells"), interaction = "consec"),
  custom = contrast(cells, list(first = c(1, -0.5, -0.5), sum = c(1, 1, 0))),
  slopes = slopes, slope_pairs = contrast(slopes, "pairwise"),
  scaled = emtrends(fit, "x", var = "w", at = list(x = c(1, 2)))
)

effects <- list(
  default = conditional_effects(fit, resolution = 4),
  chosen = conditional_effects(fit, "group:x", conditions = data.frame(type = c("pos", "neg"), w = c(2, 3)),
                               int_conditions = list(x = c(1, 5)), prob = 0.8, robust = FALSE),
  subject = conditional_effects(fit, "type", conditions = data.frame(subj = "s3"), re_formula = NULL)
)
shown <- function(table) columns(table[c(attr(table, "effects"), "estimate__", "se__", "lower__", "upper__")])

packages <- c("brms", "emmeans")
jsonlite::write_json(
  list(
    versions = sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE),
    formula = formula, data = as.list(data), draws = as.list(as.data.frame(fit)),
    means = lapply(means, function(table) lapply(columns(table), I)), effects = lapply(effects, lapply, shown)
  ),
  "marginal_means.json", digits = 10, auto_unbox = TRUE
)
