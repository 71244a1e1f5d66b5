# flexsurv's default fits to the trials in a CSV file, as CSV. An error gives NA.
suppressMessages(library(flexsurv))
trials <- read.csv(commandArgs(trailingOnly = TRUE)[1])
families <- c(exponential = "exp", weibull = "weibull", gompertz = "gompertz", lognormal = "lnorm",
              loglogistic = "llogis", gamma = "gamma", gengamma = "gengamma", genf = "genf")
cat("seed,model,flexsurv\n")
show <- function(seed, model, fit) {
  loglik <- tryCatch({capture.output(value <- suppressWarnings(fit)$loglik); value}, error = function(error) NA)
  cat(seed, ",", model, ",", format(loglik, digits = 15), "\n", sep = "")
}
for (trial in split(trials, trials$seed)) {
  formula <- as.formula(trial$formula[1])
  for (model in names(families)) show(trial$seed[1], model, flexsurvreg(formula, data = trial, dist = families[[model]]))
  for (scale in c("hazard", "odds", "normal")) for (k in 1:3) {
    show(trial$seed[1], paste("spline", scale, k, sep = "_"), flexsurvspline(formula, data = trial, k = k, scale = scale))
  }
}
