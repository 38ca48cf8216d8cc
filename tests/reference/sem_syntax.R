# lavaan's parameter tables for awkward models. Run from this folder: Rscript sem_syntax.R
library(lavaan)
set.seed(1)
columns <- c(paste0("x", 1:9), paste0("y", 1:4), "z", "w", "m1", "m2", "a.b_c", "größe")
data <- as.data.frame(matrix(rnorm(100 * length(columns)), 100) + rnorm(100))
names(data) <- columns
two <- "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6\n"
three <- paste0(two, "h =~ x7 + x8 + x9\n")
curve <- "i =~ 1*y1 + 1*y2 + 1*y3 + 1*y4\ns =~ 0*y1 + 1*y2 + 2*y3 + 3*y4\n"
case <- function(..., fun = "sem", std_lv = FALSE, orthogonal = FALSE, meanstructure = FALSE) {
  model <- paste0(...)
  fit <- suppressWarnings(do.call(fun, list(
    model, data, std.lv = std_lv, orthogonal = orthogonal, meanstructure = meanstructure, do.fit = FALSE
  )))
  table <- parTable(fit)
  rows <- table[!table$op %in% c("==", ":="), ]
  ties <- table[table$op == "==", ]
  list(
    model = model, "function" = fun,
    options = list(std_lv = std_lv, orthogonal = orthogonal, meanstructure = meanstructure),
    rows = I(paste0(rows$lhs, rows$op, rows$rhs)),
    labels = I(sub("^\\.p[0-9]+\\.$", "", rows$label)),
    fixed = I(ifelse(rows$free == 0 & rows$exo == 0, rows$start, NA)),
    given = I(rows$exo == 1),
    defined = I(table$lhs[table$op == ":="]),
    free = max(rows$free) - nrow(ties)
  )
}
cases <- list(
  case(three, fun = "cfa"),
  case(three, fun = "cfa", std_lv = TRUE),
  case(three, "h ~~ g", fun = "cfa", orthogonal = TRUE),
  case(three, "k =~ f + g + h"),
  case("k =~ h + g + f\n", three, "y1 ~ k + z", std_lv = TRUE, meanstructure = TRUE),
  case(three, "g + h ~ f", orthogonal = TRUE),
  case(three, "y1 ~ f\nh + g ~ f + z + w\ny2 ~ g"),
  case(two, "b =~ x6 + x5 + x4 + x3 + x2 + x1", orthogonal = TRUE, std_lv = TRUE),
  case(two, "x5 ~~ x2 + x6\nx4 + x3 ~~ x1\ng ~~ f"),
  case(two, "h =~ x7"),
  case(two, "h =~ x7\nx7 ~~ 0.2*x7"),
  case(two, "h =~ x7\nx7 ~~ x7"),
  case(two, "h =~ x1"),
  case(two, "h =~ f"),
  case(two, "h =~ f\nk =~ x7", std_lv = TRUE),
  case(two, "f ~~ f\ng ~~ v*g", std_lv = TRUE),
  case(two, "f ~~ NA*f\ng ~~ 2*g", std_lv = TRUE),
  case(two, "f ~~ r*g", orthogonal = TRUE),
  case(two, "x1 ~ z\nf ~ w\ny1 ~ x2\ny2 ~ g"),
  case(two, "x1 ~ 0*1\nf ~ 1\nx2 + x3 ~ a*1\ng ~ k*1"),
  case("f =~ NA*x1 + a*x1 + a*x2 + x3\nf ~~ 1*f"),
  case("f =~ a*x1 + a*x2 + b*x3 + b*x4"),
  case("f =~ x1 + a*x2 + 0.7*x2 + a*x3 + x4"),
  case("f =~ -1*x1 + -0.5*x2 + (1/4)*x3 + sqrt(2)*x4 + 1e-1*x5"),
  case('f =~ x1 + label("a")*x2 + equal("a")*x3 + "b"*x4'),
  case('f =~ x1 + x2 + equal("f=~x2")*x3 + x4'),
  case("f =~ x1 + a*x2 + b*x3 + c*x4 + d*x5\nc == b\na == c"),
  case("f =~ x1 + x2 # it's first; y1 ~ z\n ! skipped\n f =~ x3 +\n\n x4\n + x5; y2 ~\n f"),
  case("f + g =~ x1 + x2 + x3 + x4"),
  case("größe ~ a.b_c + z"),
  case("y1 + y2 ~ z + w", meanstructure = TRUE),
  case("y1 ~ 1 + z\ny2 ~ 0 + w"),
  case("y1 ~ z + w + m1\nz ~~ z"),
  case("y1 ~ z + w + m1\nw ~~ z"),
  case("y1 ~ z + w + m1\nw ~ 1"),
  case("y1 ~ z\ny3 ~~ y2\ny4 ~ 1"),
  case("y1 ~ c*z + b*m1 + d*m2\nm1 ~ a*z\nm2 ~ e*z\nab := a*b\nall := ab + c + d*e"),
  case("y1 ~ y2 + z\ny2 ~ y1 + w\ny1 ~~ y2"),
  case(curve, fun = "growth"),
  case(curve, "i + s ~ z + w\ny1 ~ x1\ny2 ~ x2", fun = "growth"),
  case(curve, "m1 ~ s\ny1 ~~ v*y1\ny2 ~~ v*y2\ny3 ~ 1\ni ~ 0*1", fun = "growth"),
  case(three, "i =~ 1*f + 1*g + 1*h\ns =~ 0*f + 1*g + 2*h", fun = "growth"),
  case(curve, "i ~ z\nz ~~ z", fun = "growth")
)
lines <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = NA, na = "null")
writeLines(
  sprintf('{"versions": {"lavaan": "%s"}, "cases": [\n%s\n]}', packageVersion("lavaan"), paste(lines, collapse = ",\n")),
  "sem_syntax.json"
)
