# Writes results.json. Run it from this folder: Rscript results.R
library(brms)
set.seed(1)

# Convergence diagnostics of autocorrelated chains, one of them shifted, with an even and an odd number of draws.
chains <- function(draws, ar, shift) {
  x <- replicate(4, as.numeric(arima.sim(list(ar = ar), draws)))
  x <- round(sweep(x, 2, c(0, 0, 0, shift), "+"), 5)
  list(draws = t(x), values = c(posterior::rhat(x), posterior::ess_bulk(x), posterior::ess_tail(x)))
}
diagnostics <- list(chains(100, 0.3, 0), chains(101, 0.6, 0.5))

bcg <- metafor::escalc("RR", ai = tpos, bi = tneg, ci = cpos, di = cneg, data = metadat::dat.bcg)

# The names of prior draws, and brms's tables of a few draws.
data <- data.frame(y = round(rnorm(24), 2), x = round(rnorm(24, 1), 2), w = round(rnorm(24), 2),
                   g = rep(c("a", "b", "c"), 8), h = rep(c("p", "q"), each = 12))
formula <- "y ~ x + w + (x | g) + (0 + w | h)"
priors <- prior(normal(0, 1), coef = x) + prior(exponential(1), class = sd, group = h, coef = w)
fit <- brm(formula, data, prior = priors, sample_prior = "yes", chains = 1, iter = 212, warmup = 200, seed = 1,
           backend = "cmdstanr", refresh = 0)
by_level <- function(tables) lapply(tables, function(table) asplit(table, 3))
components <- VarCorr(fit)
tables <- list(
  fixef = fixef(fit), robust = fixef(fit, robust = TRUE, probs = c(0.1, 0.5)),
  ranef = by_level(ranef(fit)), coef = by_level(coef(fit)),
  sd = components$g$sd, cor = components$g$cor["Intercept", , "x"], cov = components$g$cov["Intercept", , "x"],
  residual = components$residual__$sd, linpred = posterior_linpred(fit)[1:2, ]
)

packages <- c("brms", "posterior", "metafor", "metadat")
jsonlite::write_json(
  list(
    versions = sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE),
    diagnostics = diagnostics, bcg = list(yi = c(bcg$yi), vi = bcg$vi, ablat = bcg$ablat),
    formula = formula, data = as.list(data), draws = as.list(as.data.frame(fit)), tables = tables
  ),
  "results.json", digits = 10, auto_unbox = TRUE
)
