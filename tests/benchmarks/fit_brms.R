suppressMessages({library(brms); library(cmdstanr)})
job <- jsonlite::fromJSON(commandArgs(TRUE)[1])
data <- read.csv(job$data, stringsAsFactors = TRUE)
for (name in job$sdif) contrasts(data[[name]]) <- MASS::contr.sdif(2)
priors <- Reduce(`+`, Map(set_prior, job$priors, class = names(job$priors)), empty_prior())
seconds <- system.time(
  fit <- brm(as.formula(job$formula), data, brmsfamily(job$family), priors,
             cores = 2, seed = job$seed, backend = "cmdstanr", refresh = 0, silent = 2)
)[["elapsed"]]
print(fit)
draws <- as_draws_array(fit, variable = "^(r_|z_|L_|lp|Intercept|disc)", regex = TRUE)
draws <- as_draws_array(fit, variable = setdiff(variables(fit), variables(draws)))
ess <- min(posterior::summarise_draws(draws, "ess_bulk")$ess_bulk, na.rm = TRUE)
sampling <- sum(unlist(attributes(fit$fit)$metadata$time$chains$total)) / 2
cat(jsonlite::toJSON(list(fit = seconds, sampling = sampling, ess = ess), auto_unbox = TRUE), "\n")
