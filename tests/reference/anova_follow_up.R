# Writes anova_follow_up.json: F tests by lm and aov, and BayesFactor's t-tests and posteriors, on simulated data.
library(BayesFactor)
set.seed(11)
options(contrasts = c("contr.sum", "contr.poly"))
test_row <- function(ss, df1, ss_error, df2, epsilon = NULL) {
  f <- ss / df1 / (ss_error / df2)
  c(list(F = f, df1 = df1, df2 = df2, p = pf(f, df1, df2, lower.tail = FALSE), eta2_p = ss / (ss + ss_error)), epsilon)
}
type_three <- function(m) {
  dropped <- drop1(m, . ~ .)[-1, ]
  Map(function(term, ss, df) test_row(ss, df, deviance(m), df.residual(m)), rownames(dropped), dropped$`Sum of Sq`, dropped$Df)
}
# Sequential tests, which are type III in a balanced design.
strata <- function(m) unlist(unname(lapply(summary(m), function(s) {
  s <- s[[1]]; last <- nrow(s)
  Map(function(term, i) test_row(s$`Sum Sq`[i], s$Df[i], s$`Sum Sq`[last], s$Df[last]), trimws(rownames(s))[-last], seq_len(last - 1))
})), recursive = FALSE)

between <- expand.grid(A = c("a1", "a2", "a3"), B = c("b1", "b2"))[rep(1:6, c(5, 9, 7, 12, 4, 8)), ]
between$x <- round(rnorm(45, 10 + as.integer(between$A)), 2)
between$y <- round(rnorm(45, 0.5 * as.integer(between$A) + 0.4 * as.integer(between$B) + 0.3 * between$x), 2)

within <- expand.grid(U = c("u1", "u2", "u3"), V = c("v1", "v2"), s = sprintf("s%02d", 1:12))
within$y <- round(rnorm(72, 0.4 * as.integer(within$U) + rnorm(12)[within$s] + rnorm(12, 0.3, 0.6)[within$s] * (within$V == "v2")), 2)

mixed <- expand.grid(U = c("u1", "u2", "u3"), s = sprintf("s%02d", 1:21))
group <- factor(rep(c("a1", "a2", "a3"), c(5, 7, 9)))
mixed$A <- group[mixed$s]
mixed$x <- round(rnorm(21, 40, 8))[mixed$s]
mixed$z <- round(rnorm(63), 2)
mixed$y <- round(rnorm(63, 0.3 * as.integer(mixed$U) * as.integer(mixed$A) + rnorm(21)[mixed$s] + 0.05 * mixed$x + 0.4 * mixed$z,
                       0.5 * as.integer(mixed$U)), 2)
wide <- matrix(mixed$y, ncol = 3, byrow = TRUE)
columns <- model.matrix(~ group)
spherical <- function(keep) {
  test <- anova(lm(wide ~ 0 + columns), lm(wide ~ 0 + columns[, keep]), X = ~ 1, test = "Spherical")
  list(F = test$F[2], df1 = test$`num Df`[2], df2 = test$`den Df`[2], p = test$`Pr(>F)`[2], p_GG = test$`G-G Pr`[2])
}
means <- data.frame(y = rowMeans(wide), A = group, x = mixed$x[mixed$U == "u1"])

log_bf <- function(...) ttestBF(...)@bayesFactor$bf
pairs <- function(values, ...) combn(3, 2, function(i) log_bf(values[[i[1]]], values[[i[2]]], ...))
averaged <- tapply(within$y, within[c("s", "U")], mean)

# Each parameter is averaged over the models that hold it.
averaged_posterior <- function(formulas, data, random = NULL) {
  models <- lapply(formulas, lmBF, data = data, whichRandom = random, iterations = 1e5, rscaleCont = 0.354, progress = FALSE)
  weights <- sapply(models, function(m) exp(m@bayesFactor$bf))
  draws <- lapply(models, function(m) as.matrix(posterior(m, iterations = 5e4, progress = FALSE)))
  # The slope is x in a model without factors, and x-x in one with them.
  draws <- lapply(draws, function(d) `colnames<-`(d, sub("^x-x$", "x", colnames(d))))
  names <- grep("^(A|B|U|x)", unique(unlist(lapply(draws, colnames))), value = TRUE)
  sapply(names, simplify = FALSE, function(name) {
    has <- sapply(draws, function(d) name %in% colnames(d))
    moment <- function(k) weighted.mean(sapply(draws[has], function(d) mean(d[, name]^k)), weights[has])
    list(mean = moment(1), sd = sqrt(moment(2) - moment(1)^2))
  })
}

out <- list(
  versions = list(R = R.version.string, BayesFactor = as.character(packageVersion("BayesFactor"))),
  data = lapply(list(between = between, within = within, mixed = mixed), as.list),
  classical = list(
    between = type_three(lm(y ~ A * B, between)),
    ancova = type_three(lm(y ~ A * B + x, between)),
    within = strata(aov(y ~ U * V + Error(s / (U * V)), within)),
    mixed = c(type_three(lm(y ~ A, means)), list(U = spherical(2:3), `A:U` = spherical(1))),
    mixed_ancova = c(type_three(lm(y ~ A + x, means)), list(U = spherical(2:3), `A:U` = spherical(1))),
    varying = list(z = type_three(lm(y ~ s + U + A:U + z, mixed))$z)
  ),
  post_hoc = list(
    between = pairs(split(between$y, between$A)),
    within = pairs(asplit(averaged, 2) |> lapply(as.vector), paired = TRUE),
    mixed = pairs(split(means$y, means$A))
  ),
  estimates = list(
    between = averaged_posterior(c(y ~ A, y ~ B, y ~ A + B, y ~ A * B), between),
    ancova = averaged_posterior(c(y ~ A, y ~ x, y ~ A + x), between),
    mixed = averaged_posterior(c(y ~ A + s, y ~ U + s, y ~ A + U + s, y ~ A * U + s), mixed, "s")
  )
)
jsonlite::write_json(out, "anova_follow_up.json", digits = NA, auto_unbox = TRUE)
