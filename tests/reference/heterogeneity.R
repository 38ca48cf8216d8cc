# Writes heterogeneity.json: metafor's variance components and I-squared on simulated effect sizes.
library(metafor)
set.seed(4)
k <- 24
d <- data.frame(paper = rep(sprintf("p%d", 1:8), each = 3), id = sprintf("e%02d", 1:k), x = rnorm(k),
                arm = rep(c("a", "b"), c(9, 15)), vi = runif(k, 0.05, 0.4)^2)
d$yi <- 0.3 + 0.2 * d$x + rep(rnorm(8, 0, 0.3), each = 3) + rnorm(k, 0, 0.25) + rnorm(k, 0, sqrt(d$vi))
parts <- function(m) list(tau2 = m$tau2, I2 = m$I2, vt = m$vt)
three <- rma.mv(yi, vi, random = ~ 1 | paper / id, data = d)
plain <- rma(yi, vi, data = d)
# With tau held at its estimate and a flat prior on the mean, the posterior's prediction interval is this one.
new <- predict(plain)
out <- list(
  versions = list(R = R.version.string, metafor = as.character(packageVersion("metafor"))),
  data = as.list(d),
  plain = c(parts(plain), list(prediction = c(new$pred, new$pi.lb, new$pi.ub))),
  moderated = parts(rma(yi, vi, mods = ~ x + arm, data = d)),
  subgroups = lapply(split(d, d$arm), function(part) parts(rma(yi, vi, data = part))),
  three_level = list(sigma2 = three$sigma2)
)
jsonlite::write_json(out, "heterogeneity.json", digits = NA, auto_unbox = TRUE)
