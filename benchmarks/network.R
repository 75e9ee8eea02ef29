# Usage: Rscript network.R METHOD FILE [NODES]. Prints the seconds that one network takes.
# With NODES, glmnet fits only that many evenly spaced nodes, and the time is scaled to all of them.
arguments <- commandArgs(trailingOnly = TRUE)
x <- as.matrix(read.csv(arguments[2], colClasses = "integer"))
suppressMessages(library(glmnet))
invisible(glmnet(x[1:500, 1:3] + diag(1, 500, 3), rep(0:1, 250), family = "binomial"))
if (arguments[1] == "IsingFit") {
  suppressMessages(library(IsingFit))
  elapsed <- system.time(IsingFit(x, plot = FALSE, progressbar = FALSE))[["elapsed"]]
} else {
  count <- if (length(arguments) > 2) as.integer(arguments[3]) else ncol(x)
  nodes <- round(seq(1, ncol(x), length.out = count))
  elapsed <- system.time(for (j in nodes) glmnet(x[, -j], x[, j], family = "binomial"))[["elapsed"]]
  elapsed <- elapsed * ncol(x) / count
}
cat(elapsed)
