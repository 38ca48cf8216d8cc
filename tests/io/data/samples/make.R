# Writes the files that tests/io/data/test_formats.py reads. Needs haven, tibble and bit64; run it in this folder.
trials <- data.frame(
  y = c(1.5, 2.25, NA, 4), n = c(1L, NA, 3L, 4L), dose = factor(c("low", "high", NA, "low"), c("low", "high")),
  word = c("größe", NA, 'say "x" now', "b"), ok = c(TRUE, NA, FALSE, TRUE)
)
write.table(trials, "trials.txt")
haven::write_dta(trials[1:3], "trials.dta")
haven::write_sas(data.frame(y = trials$y, took = hms::hms(c(60, 108000, NA, 5))), "trials.sas7bdat")

rich <- tibble::as_tibble(trials)
rich$rank <- ordered(c(10, 2, 2, -1), c(10, 2, -1))
rich$day <- as.Date(c("2024-03-01", NA, "2024-03-03", "2024-03-04"))
rich$at <- as.POSIXct("2024-03-01 12:00", tz = "UTC") + c(0, 60, NA, 3600)
rich$took <- as.difftime(c(1, 30, NA, 2), units = "hours")
rich$z <- scale(c(1, 1, 1, 5))
rich$arm <- haven::labelled(c(2, 1, 1, 2), c(placebo = 1, drug = 2))
rich$age <- haven::labelled_spss(c(20, 99, 30, 40), c(refused = 99), na_values = 99)
rich$id <- bit64::as.integer64(c("9007199254740993", "9007199254740992", NA, "1"))
rich$tags <- list(1:2, "a", NULL, 3)
saveRDS(rich, "trials.rds")

twice <- function(x) 2 * x
named <- data.frame(x = c(1, 2), row.names = c("a", "b"))
save(twice, trials, file = "one.RData")
save(trials, named, file = "two.RData")
saveRDS(list(1, 2), "list.rds")
