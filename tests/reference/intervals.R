# Writes intervals.json from flexsurv. Run it from this folder: Rscript intervals.R
library(flexsurv)

set.seed(1)
formula <- Surv(recyrs, censrec) ~ group
fits <- list(
  weibull = flexsurvreg(formula, data = bc, dist = "weibull"),
  gompertz = flexsurvreg(formula, data = bc, dist = "gompertz"),
  gengamma = flexsurvreg(formula, data = bc, dist = "gengamma"),
  spline_odds_1 = flexsurvspline(formula, data = bc, k = 1, scale = "odds")
)
limits <- function(fit, type, draws) {
  times <- if (type != "median") c(1, 5, 15)
  rows <- summary(fit, data.frame(group = "Poor"), type = type, t = times, B = draws, tidy = TRUE)
  list(estimate = rows$est, lower = rows$lcl, upper = rows$ucl)
}
cases <- lapply(fits, function(fit) list(
  survival = limits(fit, "survival", 20000), hazard = limits(fit, "hazard", 20000),
  rmst = limits(fit, "rmst", 3000), median = limits(fit, "median", 3000)
))
jsonlite::write_json(cases, "intervals.json", digits = I(7))
