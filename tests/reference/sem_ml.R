# Structural equation models by maximum likelihood, on simulated data. Run in this folder: Rscript sem_ml.R
suppressMessages({library(lavaan); library(jsonlite)})
set.seed(1)
n <- 160
noise <- function(sd) sd * (0.8 * rt(n, 7) + 0.3 * (rexp(n) - 1))  # heavy-tailed and skewed, so that MLR differs
x1 <- rnorm(n, 2)
x2 <- 0.4 * x1 + rbinom(n, 1, 0.4)
f <- 0.5 * x1 + noise(1)
g <- 0.6 * f - 0.4 * x2 + noise(0.8)
level <- 1 + 0.4 * x1 + noise(1)
slope <- 0.5 + 0.2 * x2 + noise(0.4)
loop <- cbind(0.7 * x1 + noise(1), 0.9 * x2 + noise(1)) %*% solve(matrix(c(1, -0.3, -0.4, 1), 2))
complete <- round(data.frame(
  x1, x2, a1 = 3 + f + noise(0.7), a2 = 0.8 * f + noise(0.6), a3 = 1 - 1.2 * f + noise(0.9),
  b1 = g + noise(0.6), b2 = 2 + 0.8 * g + noise(0.7), b3 = -1.1 * g + noise(0.8), u = loop[, 1], v = loop[, 2],
  t = sapply(0:3, function(time) level + time * slope + noise(0.7))), 2)
names(complete) <- sub(".", "", names(complete), fixed = TRUE)
holed <- complete
for (name in names(holed)[-(1:2)]) holed[runif(n) < plogis(-3 + 0.5 * x1), name] <- NA
holed$v <- ifelse(is.na(holed$u), complete$v, holed$v)  # lavaan counts a row with only predictors, and berm drops it

factors <- "f =~ a1 + a2 + a3\ng =~ b1 + b2 + b3"
models <- list(
  cfa = list(model = factors),
  std_lv = list(model = "f =~ a3 + a1 + a2\ng =~ b1 + b2 + b3", std_lv = TRUE),
  exogenous = list(model = paste(factors, "f ~ p*x1\ng ~ q*f + x1 + x2\nindirect := p*q", sep = "\n")),
  tied = list(model = "f =~ a1 + l*a2 + a3\ng =~ b1 + l*b2 + b3\ng ~ f\na1 ~~ b1\na2 ~~ e*a2\nb2 ~~ e*b2\na1 ~ 0*1\nf ~ 1"),
  loop = list(model = "u ~ v + x1\nv ~ u + x2\nu ~~ 0*v"),
  saturated = list(model = "u ~ c*x1 + b*v\nv ~ a*x1\ntotal := c + a*b"),
  growth = list(model = "i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4\ns =~ 0*t1 + 1*t2 + 2*t3 + 3*t4\ni + s ~ x1 + x2", growth = TRUE))

cases <- list()
for (name in names(models)) for (missing in c("listwise", "fiml")) for (estimator in c("ML", "MLR")) {
  own <- models[[name]]
  arguments <- list(own$model, if (missing == "fiml") holed else complete, estimator = estimator, missing = missing,
                    std.lv = isTRUE(own$std_lv))
  kind <- if (isTRUE(own$growth)) "growth" else "sem"
  fit <- do.call(kind, arguments)
  table <- parameterEstimates(fit, standardized = TRUE)
  cases[[paste(name, missing, estimator)]] <- list(
    model = own$model, "function" = kind, std_lv = isTRUE(own$std_lv), missing = missing, estimator = estimator,
    fit = as.list(unclass(fitMeasures(fit))),
    parameters = list(name = paste0(table$lhs, table$op, table$rhs), est = table$est, se = table$se,
                      std_lv = table$std.lv, std_all = table$std.all, std_all_upper = standardizedSolution(fit)$ci.upper))
}
versions <- list(R = as.character(getRversion()), lavaan = as.character(packageVersion("lavaan")))
write_json(list(versions = versions, complete = as.list(complete), holed = as.list(holed), cases = cases),
           "sem_ml.json", auto_unbox = TRUE, digits = I(9), na = "null")
