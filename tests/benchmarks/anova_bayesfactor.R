# Times BayesFactor on a within design: Rscript anova_bayesfactor.R data.csv A B. Prints seconds and the largest error.
suppressMessages(library(BayesFactor))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
for (name in c("subject", arguments[-1])) data[[name]] <- factor(data[[name]])
terms <- attr(terms(reformulate(paste(arguments[-1], collapse = "*"))), "term.labels")
random <- c("subject", paste0(head(terms, -1), ":subject"))
is_complete <- function(model) !length(model) || setequal(model, attr(terms(reformulate(gsub(":", "*", model))), "term.labels"))
subsets <- lapply(seq_len(2^length(terms)) - 1, function(bits) terms[bitwAnd(bits, 2^(seq_along(terms) - 1)) > 0])
models <- Filter(is_complete, subsets)
set.seed(1)
seconds <- system.time(errors <- sapply(models, function(model) {
  lmBF(reformulate(c(model, random), "y"), data, whichRandom = "subject", rscaleFixed = 0.5,
       rscaleEffects = setNames(rep(1, length(random)), random), progress = FALSE)@bayesFactor$error
}))[["elapsed"]]
cat(seconds, max(sqrt(errors[-1]^2 + errors[1]^2)), "\n")
