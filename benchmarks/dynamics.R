# Times one call of LMest. Arguments: the panel, the number of states, and plain, covariates or errors.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(LMest))
panel <- read.csv(arguments[1])
panel$year <- panel$year - min(panel$year) + 1  # LMest reads the year as the number of the wave
answers <- warm + holiday + meal + unexpected + phone + tv + washer + car + arrears ~ NULL
latent <- if (arguments[3] == "covariates") {
  ~ low_edu + tenant + hh_size + jobless | low_edu + tenant + hh_size + jobless + y2012 + y2013
}
weights <- panel$weight[!duplicated(panel$id)]
elapsed <- system.time(invisible(capture.output(
  fit <- lmest(answers, latent, panel, index = c("id", "year"), k = as.integer(arguments[2]),
               weights = weights, out_se = arguments[3] == "errors")
)))[["elapsed"]]
cat(sprintf("%.3f %.6f\n", elapsed, fit$lk))
