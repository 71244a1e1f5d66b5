# Aalen-Johansen estimates with late entry, weights and clusters. Run it in this folder.
library(survival)
set.seed(15)
n <- 60
entry <- round(runif(n, 0, 2) * rbinom(n, 1, 0.6), 1)
leaves <- entry + round(rexp(n, 0.4), 1) + 0.1
first <- sample(c("censored", "ill", "dead"), n, TRUE, c(0.2, 0.55, 0.25))
people <- data.frame(id = 1:n, w = round(runif(n, 0.3, 3), 2), site = sample(8, n, TRUE))
stays <- rbind(
  cbind(people, from = "well", start = entry, stop = leaves, cause = first),
  cbind(people, from = "ill", start = leaves, stop = leaves + round(rexp(n, 0.5), 1) + 0.1,
        cause = sample(c("censored", "dead"), n, TRUE, c(0.3, 0.7)))[first == "ill", ]
)
stays[c("start", "stop")] <- round(stays[c("start", "stop")], 1)
stays$state <- factor(stays$cause, c("censored", "ill", "dead"))
stays$current <- factor(stays$from, c("well", "ill", "dead"))
times <- c(0.5, 1, 2.05, 4, 6)

record <- function(fit) {
  at <- summary(fit, times = times)
  # survfit's areas begin at t0, which is after 0 where patients start in different states.
  area <- function(t) summary(fit, rmean = t)$table[, "rmean"] + fit$t0 * as.vector(fit$p0)
  list(occupancy = at$pstate, se = at$std.err, time_in_state = t(sapply(times, area)))
}
f <- Surv(start, stop, state) ~ 1
well <- stays[stays$from == "well", ]
# Every third patient who fell ill is seen only from then, and then from time 0.
late <- stays[!(stays$from == "well" & stays$cause == "ill" & stays$id %% 3 == 0), ]
mixed <- late
mixed$start[!duplicated(mixed$id)] <- 0
cases <- list(
  competing = record(survfit(f, well, id = id, istate = current)),
  competing_weights = record(survfit(f, well, id = id, istate = current, weights = w)),
  rows = record(survfit(f, stays, id = id, istate = current)),
  rows_weights = record(survfit(f, stays, id = id, istate = current, weights = w)),
  rows_cluster = record(survfit(f, stays, id = id, istate = current, weights = w, cluster = site)),
  late = record(survfit(f, late, id = id, istate = current, weights = w)),
  mixed = record(survfit(f, mixed, id = id, istate = current, weights = w))
)
jsonlite::write_json(
  list(survival = as.character(packageVersion("survival")), times = times, stays = as.list(stays[1:7]), cases = cases),
  "aalen_johansen.json", digits = 12, auto_unbox = TRUE
)
