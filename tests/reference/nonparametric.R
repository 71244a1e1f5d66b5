# Writes nonparametric.json from R's survival. Run it from this folder: Rscript nonparametric.R
library(survival)

set.seed(1)
n <- 120
d <- data.frame(
  arm = sample(c("a", "b", "c"), n, TRUE), x = round(rnorm(n), 2), site = sample(1:3, n, TRUE),
  w = round(runif(n, 0.3, 3), 2), m = sample(1:4, n, TRUE), id = sample(1:40, n, TRUE),
  off = round(rnorm(n, 0, 0.3), 2), event = rbinom(n, 1, 0.7)
)
d$time <- ceiling(rexp(n, exp(0.5 * d$x + 0.4 * (d$arm == "b")) / 12))
d$entry <- floor(d$time * runif(n) * rbinom(n, 1, 0.5))
d$row <- seq_len(n)
times <- c(2, 5, 9.5, 16)
profiles <- data.frame(arm = c("a", "b"), x = c(-0.5, 1), site = c(1, 3), off = c(0, 0.2))

# Each case gives outlive's options. Counts are checked against the expanded rows.
options <- list(list(), list(counts = "m"), list(weights = "w"), list(cluster = "id"),
                list(counts = "m", weights = "w"), list(counts = "m", weights = "w", cluster = "id"))
rows_for <- function(option) {
  rows <- if (is.null(option$counts)) d else d[rep(d$row, d$m), ]
  rows$weight <- if (is.null(option$weights)) 1 else rows$w
  rows$unit <- if (is.null(option$cluster)) seq_len(nrow(rows)) else rows$id
  rows$record <- seq_len(nrow(rows))
  rows
}
is_robust <- function(option) !is.null(option$weights) || !is.null(option$cluster)
responses <- c("Surv(time, event)", "Surv(entry, time, event)")

kaplan_meier <- list()
for (response in responses) for (option in options) {
  rows <- rows_for(option)
  pooled <- as.formula(paste(response, "~ 1"))
  fit <- if (is_robust(option)) {
    survfit(pooled, rows, weights = weight, cluster = unit, id = record, robust = TRUE,
            conf.type = "log-log", influence = TRUE)
  } else survfit(pooled, rows, conf.type = "log-log")
  at <- summary(fit, times = times)
  area <- summary(fit, rmean = 16)$table
  area_se <- area[["se(rmean)"]]
  if (is_robust(option)) {
    area_se <- sqrt(sum((fit$influence.surv %*% diff(pmin(c(fit$time, Inf), 16)))^2))
  }
  quartiles <- quantile(fit, c(0.25, 0.5, 0.75))
  by_arm <- as.formula(paste(response, "~ arm + strata(site)"))
  logrank <- if (is_robust(option)) {
    coxph(by_arm, rows, weights = weight, cluster = unit, ties = "breslow")$rscore
  } else if (response == responses[1]) {
    survdiff(by_arm, rows)$chisq
  } else {
    # The score test of the exact partial likelihood, with a stratum per risk set.
    sets <- survSplit(Surv(entry, time, event) ~ ., rows, cut = seq_len(max(d$time)))
    survdiff(Surv(time, event) ~ arm + strata(site, time), sets)$chisq
  }
  kaplan_meier[[length(kaplan_meier) + 1]] <- list(
    response = response, options = option, survival = at$surv, lower = at$lower, upper = at$upper,
    at_risk = fit$n.risk[match(c(2, 5), fit$time)], rmst = area[["rmean"]], rmst_se = area_se,
    quartiles = lapply(quartiles, unname), logrank = as.numeric(logrank)
  )
}

cox <- list()
for (response in responses) for (right in c("arm + x", "arm + x + offset(off) + strata(site)"))
  for (option in options) for (ties in c("efron", "breslow")) {
    rows <- rows_for(option)
    formula <- paste(response, "~", right)
    control <- coxph.control(eps = 1e-11, toler.chol = 1e-13)
    fit <- if (is_robust(option)) {
      coxph(as.formula(formula), rows, weights = weight, cluster = unit, ties = ties, control = control)
    } else coxph(as.formula(formula), rows, ties = ties, control = control)
    curves <- lapply(1:2, function(i) {
      summary(survfit(fit, profiles[i, ], conf.type = "log-log"), times = times)
    })
    read <- function(name) unlist(lapply(curves, function(curve) as.numeric(curve[[name]])))
    case <- list(formula = formula, options = option, ties = ties, loglik = fit$loglik[2],
                 estimate = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), survival = read("surv"))
    if (!is_robust(option)) {
      tests <- sapply(c("km", "rank", "log", "identity"), simplify = FALSE,
                      function(transform) unname(cox.zph(fit, transform)$table[, "chisq"]))
      case <- c(case, list(lower = read("lower"), upper = read("upper"), ph_test = tests,
                           schoenfeld = sort(unname(residuals(fit, "schoenfeld")[, 3]))[c(1, 20, 50)],
                           scaled = sort(unname(residuals(fit, "scaledsch")[, 3]))[c(1, 20, 50)]))
    }
    cox[[length(cox) + 1]] <- case
  }

result <- list(data = d, times = times, profiles = profiles, kaplan_meier = kaplan_meier, cox = cox)
writeLines(jsonlite::toJSON(result, dataframe = "columns", auto_unbox = TRUE, digits = I(10), na = "null"),
           "nonparametric.json")
