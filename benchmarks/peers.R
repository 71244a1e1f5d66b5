# Runs one R expression on a CSV file, and prints its best time in seconds and its answer.
# Usage: Rscript peers.R FILE EXPRESSION SETUP SECONDS
suppressMessages(library(flexsurv))
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])
job <- parse(text = arguments[2])

standard <- c("exp", "weibull", "gompertz", "lnorm", "llogis", "gamma", "gengamma")
fit_each <- function(formula, data, splines = FALSE) {
  loglik <- function(fit) tryCatch(suppressWarnings(fit)$loglik, error = function(error) NA)
  values <- sapply(standard, function(name) loglik(flexsurvreg(formula, data = data, dist = name)))
  if (splines) for (scale in c("hazard", "odds", "normal")) for (k in 1:3) {
    values[paste0(scale, k)] <- loglik(flexsurvspline(formula, data = data, k = k, scale = scale))
  }
  values
}

invisible(eval(parse(text = arguments[3])))
best <- Inf
began <- Sys.time()
repeat {
  start <- Sys.time()
  answer <- eval(job)
  best <- min(best, as.numeric(Sys.time() - start, units = "secs"))
  if (as.numeric(Sys.time() - began, units = "secs") > as.numeric(arguments[4])) break
}
cat(format(c(best, answer), digits = 15), "\n")
