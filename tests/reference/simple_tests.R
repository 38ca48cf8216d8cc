# Rscript tests/reference/simple_tests.R, from the project's root.
library(BayesFactor)
set.seed(1)
x <- round(rnorm(18, 0.6), 3)
y <- round(0.5 * x + rnorm(18), 3)
sides <- list("two-sided" = NULL, greater = c(0, 1), less = c(-1, 0))
log_bf <- function(test, limit, ...) lapply(sides, function(side) {
  interval <- if (is.null(side)) NULL else ifelse(side == 0, 0, side * limit)
  extractBF(test(..., nullInterval = interval), logbf = TRUE)$bf[1]
})
jsonlite::write_json(list(
  versions = list(R = R.version.string, BayesFactor = as.character(packageVersion("BayesFactor"))),
  x = x, y = y,
  one_sample = log_bf(ttestBF, Inf, x, mu = 0.3),
  paired = log_bf(ttestBF, Inf, x, y, paired = TRUE, rscale = "wide"),
  independent = log_bf(ttestBF, Inf, x, y[1:11], rscale = 0.4),
  correlation = log_bf(correlationBF, 1, x, y, rscale = 0.5)
), "tests/reference/simple_tests.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
