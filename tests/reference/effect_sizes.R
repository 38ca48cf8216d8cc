# Effect sizes from metafor and a model with fcor() from brms, on simulated data. Writes effect_sizes.json.
suppressMessages({library(metafor); library(brms)})
set.seed(8)
k <- 7
data <- data.frame(m1i = runif(k, 4, 9), m2i = runif(k, 4, 9), sd1i = runif(k, 1, 3), sd2i = runif(k, 1, 3),
                   n1i = sample(3:60, k), n2i = sample(3:900, k), ni = sample(4:80, k), ri = runif(k, -0.9, 0.9),
                   ai = c(0, 0, 5, 3, 8, 1, 12), bi = c(10, 10, 0, 4, 30, 9, 0), ci = c(0, 2, 7, 1, 3, 4, 6),
                   di = c(12, 5, 0, 0, 44, 2, 9), xi = c(0, 5, 3, 1, 9, 2, 7), mi = c(4, 0, 2, 9, 9, 40, 1))
groups <- c("m1i", "sd1i", "n1i", "m2i", "sd2i", "n2i")
cells <- c("ai", "bi", "ci", "di")
case <- function(measure, columns, ...) {
  result <- suppressWarnings(do.call(escalc, c(measure = measure, data[columns], list(...))))
  list(measure = measure, columns = columns, options = list(...), yi = as.numeric(result$yi), vi = result$vi)
}
cases <- list(
  case("SMD", groups), case("MD", groups), case("ROM", groups), case("ZCOR", c("ri", "ni")),
  case("SMCC", c("m1i", "m2i", "sd1i", "sd2i", "ni", "ri")), case("PLO", c("xi", "mi")), case("OR", cells),
  case("RR", cells), case("RD", cells), case("OR", cells, to = "all", add = 0.25), case("RR", cells, to = "if0all"),
  case("OR", cells, drop00 = TRUE)
)

effects <- data.frame(study = rep(1:8, c(1, 3, 2, 4, 1, 2, 3, 2)), effect = 1:18, vi = runif(18, 0.02, 0.15))
V <- unclass(vcalc(vi, cluster = study, obs = effect, rho = 0.6, data = effects))
effects$yi <- drop(0.3 + rnorm(8, 0, 0.3)[effects$study] + rnorm(18, 0, 0.2) + rnorm(18) %*% chol(V))
fit <- brm(bf(yi ~ 1 + (1 | study) + (1 | effect) + fcor(V), sigma = 1), effects, data2 = list(V = V),
           prior = prior(normal(0, 1), class = Intercept) + prior(normal(0, 0.5), class = sd), iter = 6000,
           warmup = 1000, seed = 1, refresh = 0, control = list(adapt_delta = 0.95), backend = "cmdstanr")
variables <- c("b_Intercept", "sd_study__Intercept", "sd_effect__Intercept", "r_effect[2,Intercept]")
draws <- posterior::summarise_draws(as_draws_array(fit, variable = variables), "mean", "sd", "mcse_mean")

jsonlite::write_json(
  list(
    versions = sapply(c("metafor", "brms"), function(p) as.character(packageVersion(p)), simplify = FALSE),
    data = as.list(data), cases = cases,
    fcor = list(data = as.list(effects), V = matrix(V, 18), draws = as.data.frame(draws), log_lik = colMeans(log_lik(fit)))
  ),
  "effect_sizes.json", auto_unbox = TRUE, digits = 12, na = "null"
)
