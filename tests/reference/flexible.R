# Writes flexible.json and flexible.csv: flexsurv's fits with ancillary effects, weights, background hazards,
# time-varying spline effects, fixed parameters and right truncation, and survreg's sandwich errors.
# Run it from this folder: Rscript flexible.R
suppressMessages({library(flexsurv); library(jsonlite)})
set.seed(1)
n <- 400
d <- data.frame(arm = rep(0:1, n / 2), x = round(rnorm(n), 3), site = rep(1:40, each = n / 40))
failure <- rweibull(n, shape = 1.2 + 0.5 * d$arm, scale = 4 * exp(0.4 * d$arm - 0.3 * d$x))
stop <- runif(n, 2, 12)
d$time <- round(pmin(failure, stop), 4)
d$event <- as.integer(failure < stop)
d$entry <- round(d$time * runif(n) * rbinom(n, 1, 0.4), 5)
d$w <- round(runif(n, 0.2, 3), 2)
d$expected <- round(0.02 * exp(0.5 * d$x + 0.08 * d$time), 5)
d$seen <- round(d$time + rexp(n, 0.2), 4)
d$shift <- round(runif(n, -0.5, 0.5), 3)
write.csv(d, "flexible.csv", row.names = FALSE, quote = FALSE)

tight <- list(reltol = 1e-15, maxit = 10000)
# Small differencing steps keep a spline's slope positive.
fine <- function(k) c(tight, list(ndeps = rep(1e-5, k)))
cases <- list()
keep <- function(fit, formula, model, options, se = TRUE) {
  if (inherits(try(fit, silent = TRUE), "try-error")) return(message("flexsurv fails on ", model, " ", toJSON(options)))
  free <- !is.na(fit$res[, "se"])
  case <- list(formula = formula, model = model, options = options, loglik = fit$loglik,
               parameters = I(rownames(fit$res)[free]), estimate = I(unname(fit$res[free, "est"])))
  if (se) case$se <- I(unname(fit$res[free, "se"]))
  cases[[length(cases) + 1]] <<- case
}
plain <- "Surv(time, event) ~ arm + x"
f <- as.formula(plain)
names <- c(exp = "exponential", weibull = "weibull", weibullPH = "weibull_ph", gompertz = "gompertz",
           lnorm = "lognormal", llogis = "loglogistic", gamma = "gamma", gengamma = "gengamma")
spread <- c(weibull = "shape", weibullPH = "shape", gompertz = "shape", lnorm = "sdlog", llogis = "shape",
            gamma = "shape", gengamma = "sigma")
for (dist in names(names)) {
  model <- names[[dist]]
  if (dist %in% names(spread)) {
    keep(flexsurvreg(f, data = d, dist = dist, anc = setNames(list(~arm), spread[[dist]]), control = tight),
         plain, model, list(ancillary = setNames(list("arm"), spread[[dist]])))
  }
  # flexsurv reads weights as frequencies, so its standard errors are not the sandwich ones.
  keep(flexsurvreg(f, data = d, dist = dist, weights = w, control = tight), plain, model, list(weights = "w"), FALSE)
  keep(flexsurvreg(f, data = d, dist = dist, bhazard = expected, control = tight),
       plain, model, list(background = "expected"))
  if (dist != "gompertz") {
    # Where flexsurv has analytic derivatives, its default optimiser stops far short under right truncation.
    analytic <- dist %in% c("exp", "weibull", "weibullPH", "llogis")
    keep(flexsurvreg(Surv(time) ~ arm, data = d, dist = dist, rtrunc = seen, control = tight,
                     method = if (analytic) "Nelder-Mead" else "BFGS"),
         "Surv(time) ~ arm", model, list(truncation = "seen"), !analytic)
  }
}
keep(flexsurvreg(f, data = d, dist = "gengamma", anc = list(sigma = ~arm, Q = ~x), control = tight),
     plain, "gengamma", list(ancillary = list(sigma = "arm", Q = "x")))
keep(flexsurvreg(f, data = d, dist = "weibull", inits = c(2, 4, 0, 0), fixedpars = 1, control = tight),
     plain, "weibull", list(fixed = list(shape = 2)))
keep(flexsurvreg(f, data = d, dist = "gamma", inits = c(2, 0.4, 0, 0.25), fixedpars = c(2, 4), control = tight),
     plain, "gamma", list(fixed = list(rate = 0.4, x = 0.25)))
for (scale in c("hazard", "odds", "normal")) {
  model <- paste0("spline_", scale, "_1")
  keep(flexsurvspline(f, data = d, k = 1, scale = scale, anc = list(gamma1 = ~arm), control = fine(6)),
       plain, model, list(ancillary = list(gamma1 = "arm")))
  keep(flexsurvspline(Surv(entry, time, event) ~ arm, data = d, k = 1, scale = scale,
                      anc = list(gamma1 = ~arm, gamma2 = ~arm), control = fine(6)),
       "Surv(entry, time, event) ~ arm", model, list(ancillary = list(gamma1 = "arm", gamma2 = "arm")))
  keep(flexsurvspline(f, data = d, k = 1, scale = scale, bhazard = expected, control = fine(5)),
       plain, model, list(background = "expected"))
  keep(flexsurvspline(f, data = d, k = 1, scale = scale, weights = w, control = tight),
       plain, model, list(weights = "w"), FALSE)
}

robust <- function(fit, formula, options) {
  list(formula = formula, options = options, loglik = fit$loglik[2],
       estimate = I(unname(coef(fit))), se = I(unname(sqrt(diag(vcov(fit))))))
}
survreg_cases <- list(
  robust(survreg(f, d, weights = w, dist = "lognormal", robust = TRUE), plain, list(weights = "w")),
  robust(survreg(f, d, dist = "lognormal", cluster = site), plain, list(cluster = "site")),
  robust(survreg(f, d, weights = w, dist = "lognormal", cluster = site), plain, list(weights = "w", cluster = "site")),
  robust(survreg(Surv(time, event) ~ arm + x + offset(shift), d, dist = "lognormal"),
         "Surv(time, event) ~ arm + x + offset(shift)", setNames(list(), character()))
)
write_json(list(flexsurv = cases, survreg = survreg_cases), "flexible.json", auto_unbox = TRUE, digits = 10)
