# Usage: Rscript network_compare.R FILE SIZE COUNT. Prints the seconds that the two fits of one permutation take.
arguments <- commandArgs(trailingOnly = TRUE)
x <- as.matrix(read.csv(arguments[1], colClasses = "integer"))
size <- as.integer(arguments[2])
count <- as.integer(arguments[3])
suppressMessages(library(IsingFit))
fit <- function(rows) suppressWarnings(IsingFit(rows, plot = FALSE, progressbar = FALSE))
set.seed(1)
invisible(fit(matrix(rbinom(1500, 1, 0.5), 500)))
elapsed <- system.time(for (permutation in seq_len(count)) {
  first <- sample(nrow(x), size)
  fit(x[first, ])
  fit(x[-first, ])
})[["elapsed"]]
cat(elapsed / count)
