# BayesFactor's values for simulated designs, under JASP's defaults. Writes anova_bayes_factors.json.
suppressMessages(library(BayesFactor))
set.seed(3)
data <- expand.grid(A = factor(1:3), B = factor(1:2), subject = factor(1:11))
data$G <- factor(as.integer(data$subject) %% 3 == 0)
data$x <- rnorm(11)[data$subject]
data$y <- rnorm(11)[data$subject] + 0.4 * (data$A == 1) + 0.5 * data$x + rnorm(22, 0, 0.5)[data$B:data$subject] +
  rnorm(nrow(data))
data <- data[-c(4, 20, 21, 47), ]

log_bf <- function(terms) {
  formula <- reformulate(c(terms, "subject", "A:subject", "B:subject"), "y")
  scales <- c(subject = 1, "A:subject" = 1, "B:subject" = 1)
  fit <- lmBF(formula, data, whichRandom = "subject", rscaleFixed = 0.5, rscaleEffects = scales, rscaleCont = 0.354,
              iterations = 150000, progress = FALSE)
  c(log = fit@bayesFactor$bf, error = fit@bayesFactor$error)
}
null <- log_bf(character())
models <- lapply(list("x", c("G", "A"), c("A", "B", "A:B", "x"), c("G", "A", "B", "G:A")), function(terms) {
  one <- log_bf(terms)
  list(terms = I(terms), log = one[["log"]] - null[["log"]], error = sqrt(one[["error"]]^2 + null[["error"]]^2))
})
jsonlite::write_json(list(version = as.character(packageVersion("BayesFactor")), data = as.list(data), models = models),
                     "anova_bayes_factors.json", auto_unbox = TRUE, digits = 10)
