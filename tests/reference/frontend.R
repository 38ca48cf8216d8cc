# What brms makes of awkward formulas and priors on simulated data: design matrices, group indices, prior tables.
#   Rscript tests/reference/frontend.R [number of random formulas] [output file]
suppressPackageStartupMessages({library(brms); library(splines)})
arguments <- commandArgs(TRUE)
random_count <- if (length(arguments) > 0) as.integer(arguments[1]) else 30
output <- if (length(arguments) > 1) arguments[2] else "tests/reference/frontend.json"
icuSetCollate(locale = "en_US")
set.seed(1)

n <- 48
mix <- function(values) sample(rep_len(values, n))
holes <- function(values, rows) replace(values, rows, NA)
data <- data.frame(
  y = round(rnorm(n, 20, 9), 2), rt = round(rlnorm(n, 3, 3), 3) + 0.01, s = round(runif(n, 0.1, 2), 2),
  x = round(rnorm(n), 2), z = round(runif(n, 1, 9), 2), W = round(rnorm(n, 1000), 2), k = mix(c(1, 2, 10, 3)),
  dose = mix(c(0.5, 250, 1e-4, 1 / 3)), l = mix(c(TRUE, FALSE)), a = mix(c("Treatment", "control", "sham")),
  b = factor(mix(c("on", "off")), c("on", "unused", "off")), n3 = factor(mix(c(30, 10, 20)), c(30, 10, 20)),
  o = ordered(mix(c("low", "mid", "high", "top", "max")), c("low", "mid", "high", "top", "max")),
  odd = mix(c("no cue", "A+", "<5", "a-b", "x/y (z)", "50%", "b*c=$", "_u", "É", "what?", "[1,2]", "a:b")),
  g = mix(1:12), h = mix(c("s 1", "S2", "s10", "s_3", "é", "Z")), Site = factor(mix(c("v", "u")), c("v", "u"))
)
data$größe <- data$z^2
data$x.na <- holes(data$x, c(2, 9, 30))
data$y.na <- holes(data$y, c(1, 9, 17, 40, 41))
data$a.na <- holes(data$a, c(3, 4))
data$l.na <- holes(data$l, c(5, 44))
data$h.na <- holes(data$h, 6:7)
data$y.lost <- holes(data$y, data$a == "control" | data$g == 3)

formulas <- c(
  paste("y ~", c(
    "1", "a:b", "b:a + a", "0 + x:a + b", "0 + x + x:a", "0 + b:l + b:l:n3", "x:a + x:b", "a:b:x + a:b", "a/b/x", "(a + b)/x", "a/(b + x)",
    "x %in% a", "a + (x + z) %in% (a + b)", "(a + b + x)^3 - a:b", "(a + x)^2 - 1", "x^2", "x + (a:x)^2", "-1 + a + 1",
    "a - 0", "(1 + x) * a", "(0 + a) * b", "a * (x - 1)", "x * 1", "x - x", "x - z", "x + -z", "x + x", "(x - x) : a + z",
    "0 + Intercept", "0 + x + Intercept + a", "-1 + Intercept + a * l", "0 + l:b", "0 + o", "0 + x:o", "o * l",
    "odd", "0 + odd", "odd:x + h", "größe * n3", "W + x + Site + a + l",
    "I(x^2) + I(-x) + I(z^-1) + I(z**0.5) + I(-x^2)", "I(k %% 3) + I(k %/% 3) + I(x %% -0.3)",
    "I(x * 1e5) + I(x * 100) + I(x * .0001) + I(x * 0.001) + I(x * 1.50) + I(x * 123456) + I(x / 2L)",
    "I(x > 0 & z <= 5) + I(!l) + I(k != 2):x", "I(a == 'sham') + I(a != \"control\")", "I(l * x) + I(l + 1)",
    "I(a %in% c('sham', 'control')) + I(k %in% c(1, 10))", "I(k %in% 1:2)", "poly(x, 2L)", "I(n3 == 10)", "I(l == TRUE)", "I(o >= 'high')",
    "ifelse(a == 'sham', 0.5, -0.5)", "ifelse(x > 0, 'up', 'down')", "pmin(x, 0) + pmax(x, 0.5)",
    "log(z, 2) + log(z, base = 10) + log1p(z) + exp(x) + abs(x) + sign(x) + atan(x) + tanh(x)",
    "round(x, 1) + round(z) + floor(x) + ceiling(x) + trunc(x) + lgamma(z) + plogis(x) + pnorm(x)",
    "I(x - mean(x)) + I(z / sd(z)) + I(W - median(W)) + I(z / max(z))", "as.numeric(l)", "as.numeric(o)", "as.integer(z)",
    "factor(k) + as.factor(l)", "factor(dose)", "factor(o)", "factor(b)", "factor(x > 0)", "0 + factor(k):x",
    "factor(k, levels = c(10, 3, 2, 1))", "factor(a, c('sham', 'control', 'Treatment'), c('s', 'c', 't'))",
    "factor(k, ordered = TRUE)", "ordered(k)", "relevel(factor(a), ref = 'sham')", "relevel(b, 'off')",
    "scale(x, FALSE) + scale(z, TRUE, FALSE) + scale(W, center = 1000, scale = 2)", "scale(z, center = 5)",
    "scale(z, scale = 2 * sd(z))", "scale(z, center = min(z), scale = FALSE)", "I(scale(z)^2) + scale(log(z)):a", "scale(l)",
    "poly(x, 1) + poly(z)", "poly(W, 5)", "poly(x, degree = 2) * a", "0 + a:poly(z, 2)", "poly(x, 2):poly(z, 2)",
    "poly(z, 3, raw = TRUE)", "poly(z, 1, raw = TRUE)", "poly(scale(z), 2, simple = TRUE)", "poly(k, 3)", "poly(x, deg = 2)",
    "poly(x, z, degree = 2)", "poly(x, z, degree = 2, raw = TRUE)",
    "bs(x)", "bs(x, 5)", "bs(z, df = 6, degree = 2)", "bs(z, degree = 1)", "bs(z, df = 3, degree = 1):b",
    "0 + bs(z, df = 5, intercept = TRUE)", "bs(z, knots = c(6, 3))", "bs(z, knots = 4, df = 7)", "bs(z, knots = median(z))",
    "bs(z, df = 5, Boundary.knots = c(0, 10))", "bs(z, df = 5, Boundary.knots = c(2, 8))", "bs(z, knots = 3:5)",
    "bs(k, df = 5)", "bs(k, df = 7)", "bs(z, df = 2)", "bs(z, df = 4, knots = NULL)", "splines::bs(z, df = 4)",
    "x + (1 | g)", "(1 | h) + (1 | Site) + (1 | g)", "(x | g) + (a || h)", "(0 + a | g)", "(0 + a || g)", "(a * x | h)",
    "(x - 1 | g) + (1 | g)", "(1 | g) + (0 + x + z | g) + (0 + W + k | g)", "(1 | g:h)",
    "(x | Site/g)", "(1 | Site/b/k)", "(1 | h + g:h)", "(1 | Site * k)", "(1 | (Site + b)/k)", "(1 | l) + (1 | dose)",
    "(1 | odd) + (1 | o)", "k + (1 | k)", "o + (1 | o)", "(poly(x, 2) + o | Site)", "(z:x + x | g)", "x:z + (z * x || g)",
    "0 + (1 | g)", "(1 | g) + (1 | g)", "(1 | g) + (1 | h) - (1 | g)", "((x | g))", "(x:a | g)", "(1 | g) - 1 + a",
    "x.na + a.na + l.na + (1 | h.na)", "scale(x.na) + scale(z)", "bs(x.na, df = 4)", "x + (scale(z) + x.na | g)",
    "poly(x.na, 2, raw = TRUE)", "I(x.na - mean(x.na, na.rm = TRUE))", "x - x.na", "(1 | g:h.na)"
  )),
  "y.na ~ poly(x, 2) + bs(z, df = 4) + I(W - mean(W))", "y.lost ~ a + (1 | g)", "y.lost ~ factor(a) * x",
  "scale(y) ~ x.na", "I(y - mean(y)) ~ x.na", "scale(y.na, scale = FALSE) ~ x", "log(rt) ~ 1", "y / 10 ~ x", "-y ~ x",
  "I(y * 1e5) ~ 1", "I(y * 1e-5 - 0.01) ~ 1", "I(round(y / 100) + 1e5) ~ 1", "I(sign(x) * 0 + 0.15) ~ 1", "I(y * 1e15) ~ 1",
  "I(0 * y + 0.25) ~ 1", "I(0 * y - 0.35) ~ 1", "I(0 * y + 2.45) ~ 1",
  "y | se(s) ~ 1 + (1 | g)", "y | se(sqrt(s), sigma = TRUE) ~ x", "y | se(s / 2, TRUE) ~ 0 + a", "y | resp_se(s) ~ 1",
  "y.na | se(s / mean(s)) ~ 1"
)
cases <- lapply(formulas, function(formula) list(formula = formula))
cases <- c(cases, list(list(formula = "rt ~ x + (1 | g)", family = "lognormal")))
for (name in c("contr.treatment", "contr.sum", "contr.helmert", "contr.poly", "contr.sdif")) {
  cases <- c(cases, list(list(formula = "y ~ o + a / b + (b | g)", contrasts = list(o = name, a = name, b = name))))
}
planned <- cbind(first = c(2, -1, -1), `2 v 3` = c(0, 1, -1))
cases <- c(cases, list(
  list(formula = "y ~ g12", contrasts = list(g12 = "contr.poly")),
  list(formula = "y ~ 0 + l * a", contrasts = list(l = "contr.sum", a = "contr.sdif")),
  list(formula = "y ~ a * x + (a | g)", contrasts = list(a = planned)),
  list(formula = "y ~ a * b", contrasts = list(a = unname(planned), b = matrix(c(-0.5, 0.5))))
))
data$g12 <- factor(data$g)

pick <- function(options) options[[sample(length(options), 1)]]
random_terms <- function(depth) {
  if (depth == 0) return(pick(c("a", "b", "l", "x", "z", "n3", "poly(W, 2)")))
  operator <- pick(c("+", "+", "+", "*", ":", "/", "-", "%in%", "^"))
  if (operator == "^") return(paste0("(", random_terms(depth - 1), " + ", random_terms(0), ")^", pick(2:3)))
  text <- paste(random_terms(depth - 1), operator, random_terms(sample(depth, 1) - 1))
  if (runif(1) < 0.5) paste0("(", text, ")") else text
}
for (i in seq_len(random_count)) {
  groups <- if (i %% 4 == 0) paste0(" + (", pick(c("", "0 + ")), random_terms(1), pick(c(" | ", " || ")), "g)")
  formula <- paste0("y ~ ", pick(c("", "", "0 + ", "0 + Intercept + ")), random_terms(pick(c(2, 2, 3))), groups)
  cases <- c(cases, list(list(formula = formula)))
}

# One number for each column, which changes with any of its values or their order.
fingerprint <- function(x) as.list(signif(c(sin(seq_len(NROW(x))) %*% x), 12))
table_rows <- function(table) {
  I(do.call(paste, c(as.data.frame(table)[c("prior", "class", "coef", "group", "lb", "ub")], sep = ";")))
}

describe <- function(case) {
  for (name in names(case$contrasts)) {
    contrast <- case$contrasts[[name]]
    data[[name]] <- factor(data[[name]])
    if (is.character(contrast)) {
      contrast <- get(contrast, asNamespace("MASS"))(nlevels(data[[name]]))
    } else {
      case$contrasts[[name]] <- list(matrix = unname(contrast), columns = as.list(colnames(contrast)))
    }
    contrasts(data[[name]]) <- contrast
  }
  formula <- as.formula(case$formula)
  family <- if (is.null(case$family)) "gaussian" else case$family
  stan <- standata(formula, data, family)
  terms <- brmsterms(bf(formula, family = family))
  effects <- brms:::frame_re(terms, brms:::validate_data(data, terms))
  groups <- lapply(split(effects, factor(effects$group, unique(effects$group))), function(rows) list(
    levels = I(attr(effects, "levels")[[rows$group[1]]]),
    index = fingerprint(stan[[paste0("J_", rows$id[1])]])[[1]],
    z = fingerprint(sapply(stan[paste0("Z_", rows$id, "_", rows$cn)], c)),
    coefs = I(rows$coef),
    blocks = I(rle(ifelse(rows$cor, rows$id, -seq_len(nrow(rows))))$lengths)
  ))
  c(case, list(
    n = stan$N, y = fingerprint(stan$Y)[[1]], se = if (!is.null(stan$se)) fingerprint(stan$se)[[1]],
    columns = as.list(colnames(stan$X)), x = if (length(stan$X)) fingerprint(stan$X) else list(), groups = groups,
    priors = table_rows(get_prior(formula, data, family))
  ))
}
describe_if_accepted <- function(case) {
  tryCatch(suppressWarnings(describe(case)), error = function(e) message("brms refuses ", case$formula))
}
cases <- Filter(length, lapply(cases, describe_if_accepted))

# The prior and bounds that brms's Stan code gives each parameter, by the same look-up that writes that code.
prior_formula <- y ~ x + z + (x | g) + (x | h)
stated <- list(
  list(list("normal(0, 5)", class = "b"), list("cauchy(0, 1)", class = "b", coef = "z")),
  list(list("normal(0, 5)", class = "b", lb = 0), list("normal(1, 2)", class = "b", coef = "x")),
  list(list("", class = "b", lb = -1, ub = 3), list("", class = "Intercept")),
  list(list("exponential(1)", class = "sd"), list("normal(0, 2)", class = "sd", group = "h")),
  list(list("normal(0, 2)", class = "sd", group = "g", coef = "x"), list("lkj(3)", class = "cor", group = "h")),
  list(list("normal(0, 2)", class = "sd", ub = 5), list("gamma(2, 1)", class = "sd", group = "g")),
  list(list("normal(0, 2)", class = "sd", ub = 5), list("gamma(2, 1)", class = "sd", group = "g", lb = 1)),
  list(list("", class = "sd", group = "g", ub = 4), list("constant(1)", class = "sd", group = "g", coef = "x")),
  list(list("normal(0, 2)", class = "sd", lb = 1), list("gamma(2, 1)", class = "sd", group = "g", ub = 4)),
  list(list("", class = "sd", ub = 9), list("", class = "sigma", ub = 50)),
  list(list("lkj(2)", class = "cor"), list("constant(2)", class = "sigma"), list("normal(3, 1)", class = "Intercept", lb = 2)),
  list(list("normal(0, 1)", class = "b", coef = "Intercept")),
  list(list("normal(0, 1)", class = "sd", coef = "x")),
  list(list("normal(0, 1)", class = "sd", group = "G")),
  list(list("normal(0, 1)", class = "b", group = "g")),
  list(list("normal(0, 1)", class = "b"), list("normal(0, 2)", class = "b"))
)
in_use <- function(priors) {
  table <- validate_prior(do.call(c, lapply(priors, do.call, what = set_prior)), prior_formula, data)
  rows <- table[nzchar(table$coef) | table$class %in% c("Intercept", "sigma") | table$class == "L" & nzchar(table$group), ]
  for (i in seq_len(nrow(rows))) {
    if (!nzchar(rows$prior[i])) rows$prior[i] <- brms:::stan_base_prior(table, sel_prior = rows[i, ])
    rows[i, c("lb", "ub")] <- brms:::stan_base_prior(table, c("lb", "ub"), sel_prior = rows[i, ])[1, ]
  }
  rows[is.na(rows)] <- ""
  table_rows(rows)
}
prior_cases <- lapply(stated, function(priors) list(
  stated = lapply(priors, function(one) setNames(one, c("text", "class_", names(one)[-(1:2)]))),
  in_use = tryCatch(suppressWarnings(in_use(priors)), error = function(e) NULL)
))

words <- c(
  "control", "Treatment", "a", "A", "b", "B", "ab", "aB", "Ab", "a b", "a_b", "a-b", "a.b", "a1", "a10", "a2", "10", "9", "-1", "+1",
  "<5", ">5", "=5", "≥5", "≤5", "(0,1]", "[0,1)", "_x", ".x", "#1", "$1", "€1", "£1", "%", "~", "é", "e", "E", "f", "è", "ê", "ë", "Éa", "eb",
  "ä", "Ärger", "az", "å", "æ", "af", "ad", "ø", "oz", "ö", "œ", "ß", "ss", "st", "ł", "lz", "đ", "dz", "ñ", "nz", "ç", "İ", "iz", "z", "µg", "mg",
  "α", "Β", "ω", "я", "Б", "е", "ё", "白", "黑", "其", "1–2", "1-2", "1—2", "1.5", "12", "5°", "5 °C", "50", "a’s", "a's", "as", "±1", "×"
)
levels_of <- lapply(Filter(is.factor, data), function(column) list(levels = levels(column), ordered = is.ordered(column)))
json <- function(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = NA, na = "null", null = "null", dataframe = "columns")
lines <- function(items) paste0("[\n", paste(sapply(items, json), collapse = ",\n"), "\n]")
writeLines(paste0(
  '{"versions": ', json(list(R = format(getRversion()), brms = format(packageVersion("brms")))),
  ',\n"data": ', json(data), ',\n"factors": ', json(levels_of), ',\n"sorted": ', json(sort(words)),
  ',\n"prior_formula": ', json(deparse(prior_formula)), ',\n"prior_cases": ', lines(prior_cases),
  ',\n"cases": ', lines(cases), "}"
), output)
