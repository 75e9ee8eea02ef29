# Times mpitbR on one file, and saves its estimates. Arguments: data, cut-offs, changes (TRUE or FALSE), output.
suppressPackageStartupMessages({library(survey); library(mpitbR)})
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], colClasses = c(area = "factor"))
cutoffs <- as.numeric(strsplit(arguments[2], ",")[[1]])
dimensions <- list(
  health = c("d_nutr", "d_cm"), education = c("d_satt", "d_educ"),
  living = c("d_elct", "d_sani", "d_wtr", "d_hsg", "d_ckfl", "d_asst")
)
elapsed <- system.time({
  design <- svydesign(id = ~psu, strata = ~stratum, weights = ~weight, data = data)
  set <- mpitb.set(design, indicators = dimensions, name = "benchmark", desc = "benchmark")
  found <- if (as.logical(arguments[3])) {
    mpitb.est(set, cutoffs, over = "area", tvar = "t", cotyear = "year", verbose = FALSE)
  } else {
    mpitb.est(set, cutoffs, over = "area", verbose = FALSE)
  }
})[["elapsed"]]
write.csv(as.data.frame(found$lframe), arguments[4], row.names = FALSE)
cat("\n", elapsed, "\n")
