"""Simulated trials with a known truth, for every kind of data, and what users are shown of each.

The tests run a few, and benchmarks/truth.py runs thousands.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.integrate import quad

import outlive as ol
from outlive.api.base_case import base_case

KINDS = (
    "right",
    "visits",
    "own visits",
    "left",
    "late entry",
    "truncation",
    "counts",
    "weights",
    "clusters",
    "background",
)
# Each has a median of about 3.
TRUTHS = {
    "exponential": {"rate": 0.23},
    "weibull": {"shape": 1.4, "scale": 4.0},
    "gompertz": {"shape": 0.2, "rate": 0.17},
    "lognormal": {"meanlog": 1.1, "sdlog": 0.9},
    "loglogistic": {"shape": 1.8, "scale": 3.0},
    "gamma": {"shape": 1.8, "rate": 0.5},
    "gengamma": {"mu": 1.2, "sigma": 0.8, "Q": 0.4},
    "cure_weibull": {"theta": 0.3, "shape": 1.4, "scale": 2.5},
    "cure_lognormal": {"theta": 0.3, "meanlog": 0.6, "sdlog": 0.8},
    "nmcure_weibull": {"theta": 0.3, "shape": 1.4, "scale": 3.5},
}
HORIZON, BACKGROUND_RATE = 30.0, 0.03
TABLE = ol.LifeTable([0], [[BACKGROUND_RATE]], ("both",))


def area(survival, end=HORIZON):
    return quad(lambda t: float(survival(t)), 0, end, points=[1, 5], limit=200)[0]


def misses(frame, truth):
    """Whether the truth is below the limits, above them, and whether the estimate is outside them."""
    estimate, lower, upper = frame.iloc[0][["estimate", "lower", "upper"]].to_numpy(float)
    return truth < lower, truth > upper, not lower <= estimate <= upper


def coverage(model, design, seed):
    """`misses` for one arm's survival, early quantile, median and restricted mean. None if the fit is unranked."""
    rng, truth = np.random.default_rng([11, seed]), ol.distribution(model, **TRUTHS[model])
    failure = truth.random(300 if design == "300 patients" else 50, rng)
    stops = {"5 failures": np.sort(failure)[4], "about 8 failures": truth.quantile(0.16)}
    stop = stops.get(design, rng.uniform(3, 8, len(failure)))
    if (failure <= stop).sum() < 5:
        return None
    fit = ol.fit("Surv(time, event)", {"time": np.minimum(failure, stop), "event": failure <= stop}, model)
    if not fit.curve().survival(1)["lower"].notna().all():
        return None
    return {
        "S(2)": misses(fit.survival(2), truth.survival(2)),
        "B10": misses(fit.quantile(0.1), truth.quantile(0.1)),
        "median": misses(fit.median(), truth.quantile(0.5)),
        "restricted mean": misses(fit.rmst(HORIZON), area(truth.survival)),
    }


@dataclass
class Trial:
    """Two arms of Weibull times. The treated arm's are `stretch` times as long."""

    formula: str
    data: pd.DataFrame
    options: dict
    stretch: float

    def truth(self, arm):
        """An arm's distribution, without any background mortality."""
        parameters = TRUTHS["weibull"]
        return ol.distribution(
            "weibull",
            shape=parameters["shape"],
            scale=parameters["scale"] * (self.stretch if arm == "treated" else 1),
        )

    def compare(self, models="standard"):
        return ol.compare(self.formula, self.data, models, by="arm", time_unit="years", **self.options)


def simulate(kind, size, stretch, seed):
    """A trial with `size` patients in each arm."""
    rng = np.random.default_rng([12, KINDS.index(kind), seed])
    trial = Trial("Surv(time, event)", pd.DataFrame(), {}, stretch)
    arms = [
        _arm(kind, trial.truth(arm), size, arm == "treated", rng).assign(arm=arm)
        for arm in ("control", "treated")
    ]
    trial.data = pd.concat(arms, ignore_index=True)
    trial.formula = {
        "visits": "Interval(lower, upper)",
        "own visits": "Interval(lower, upper)",
        "left": "Interval(lower, upper)",
        "counts": "Interval(lower, upper)",
        "late entry": "Surv(entry, time, event)",
    }.get(kind, trial.formula)
    trial.options = {
        "truncation": {"truncation": "last"},
        "counts": {"counts": "count"},
        "weights": {"weights": "weight"},
        "clusters": {"cluster": "family"},
        "background": {"background": TABLE, "age": "age"},
    }.get(kind, {})
    return trial


def _arm(kind, truth, size, treated, rng):
    uniform, stop = rng.random(size), rng.uniform(3, 8, size)
    columns = {
        "age": 60.0,
        "weight": 0.01 * rng.gamma(2.0, size=size),
        "family": np.arange(size) // 2 + size * treated,
    }
    if kind == "clusters":  # Half of the pairs share their time.
        uniform[1::2] = np.where(rng.random(size // 2) < 0.5, uniform[:-1:2], uniform[1::2])
    if kind == "late entry":  # The treated enter later.
        columns["entry"] = entry = rng.uniform(0, 1, size) + 1.5 * treated
        uniform, stop = 1 - (1 - uniform) * truth.survival(entry), stop + entry
    if kind == "truncation":
        columns["last"] = stop = rng.uniform(6, 12, size) + 2 * treated
        uniform = uniform * (1 - truth.survival(stop))
    failure = truth.quantile(uniform)
    if kind == "background":
        failure = np.minimum(failure, rng.exponential(1 / BACKGROUND_RATE, size))
    frame = pd.DataFrame({"time": np.minimum(failure, stop), "event": failure <= stop, **columns})
    if kind == "left":
        early = failure < (first := rng.uniform(0.5, 2, size))
        exact = np.where(frame["event"], failure, np.inf)
        return frame.assign(lower=np.where(early, 0, frame["time"]), upper=np.where(early, first, exact))
    if kind in ("visits", "own visits", "counts"):
        gaps = rng.uniform(0.4, 1.6, (size, 25)) if kind == "own visits" else np.ones((size, 25))
        visits = np.where((times := gaps.cumsum(axis=1)) <= stop[:, None], times, np.nan)
        frame["lower"] = np.where(visits < failure[:, None], visits, 0).max(axis=1)
        frame["upper"] = np.where(visits >= failure[:, None], visits, np.inf).min(axis=1)
    return frame.groupby(["lower", "upper"]).size().reset_index(name="count") if kind == "counts" else frame


def audit(kind, size, stretch, seed, resamples=0):
    """What one trial shows, against the truth. Each value is a share to average, or a triple of `misses`."""
    trial = simulate(kind, size, stretch, seed)
    models, truths = trial.compare(), [trial.truth(arm) for arm in ("treated", "control")]
    fits = [models.groups[arm]["weibull"] for arm in ("treated", "control")]
    gain = area(truths[0].survival) - area(truths[1].survival)
    base = base_case(models.study, {"horizon": HORIZON})
    rows = (
        base.table().query("arm == 'treated'").iloc[:, -3:].set_axis(["estimate", "lower", "upper"], axis=1)
    )
    found = {
        "survival": misses(fits[0].survival(4), truths[0].survival(4)),
        "median": misses(fits[0].median(), truths[0].quantile(0.5)),
        "restricted mean": misses(fits[0].rmst(HORIZON), area(truths[0].survival)),
        "gain": misses(ol.difference(*fits).rmst(HORIZON), gain),
        "averaged gain": misses(rows.tail(1), gain),
        "claims a difference": base.case.shows_a_difference(1),
        "true model within 2 points": models.groups["control"]
        .table.set_index("model")
        .loc["weibull", "delta_aic"]
        < 2,
        **_landmarks(trial, kind),
    }
    if kind != "truncation":
        late = trial.compare("weibull").backtest(4.5 if kind == "late entry" else 2.5).predictions.iloc[-1]
        if np.isfinite(late["time"]):
            found["backtest error"] = late["survival"] - _observable(trial, kind)(late["time"])
    if resamples and kind not in ("weights", "clusters"):
        found["true model rejected"] = (
            trial.compare("weibull").check(resamples, seed).table["p_value"].iloc[0] <= 0.05
        )
    return found


def _observable(trial, kind):
    """The survival that the treated arm's observed curve estimates."""
    truth, rate = trial.truth("treated"), BACKGROUND_RATE * (kind == "background")
    start = trial.data.groupby("arm")["entry"].min().max() if kind == "late entry" else 0.0
    unseen = truth.survival(trial.data.groupby("arm")["last"].max().min()) if kind == "truncation" else 0.0
    return lambda t: (truth.survival(t) * np.exp(-rate * t) - unseen) / (truth.survival(start) - unseen)


def _landmarks(trial, kind):
    from scipy.optimize import brentq

    table = trial.compare("weibull").landmarks([3.3], HORIZON).table.query("arm == 'treated'")
    table, truth = table.rename(columns={"observed": "estimate"}), _observable(trial, kind)
    found = {
        "landmark error": table["weibull"].iloc[0] - truth(3.3),
        "observed survival": misses(table, truth(3.3)),
    }
    median = table.query("quantity == 'median'").fillna({"upper": np.inf})
    if median["estimate"].notna().all():
        found["observed median"] = misses(median, brentq(lambda t: truth(t) - 0.5, 0.01, 50))
    return found


def exponential_wins(weighted, seed):
    """Whether a true exponential ranks first among the standard models."""
    rng = np.random.default_rng([13, seed])
    failure, stop = rng.exponential(4, 300), rng.uniform(3, 8, 300)
    data = {
        "time": np.minimum(failure, stop),
        "event": failure <= stop,
        "weight": 50 * rng.gamma(2.0, size=300),
    }
    return (
        ol.compare("Surv(time, event)", data, weights="weight" if weighted else None).best.model
        == "exponential"
    )


STRUCTURES = ("forward", "reset", "competing risks")
# Weibull shapes and scales of progression, of death before it, and of death after it.
MOVES = ((1.3, 4.0), (1.1, 14.0), (1.4, 3.0))
PROGRESSION_RATIOS = {"control": 1.0, "treated": 0.6}


@cache
def true_states(structure, arm, time):
    """The share in the second state at a time, and the time spent in the first and the second up to it."""
    (shape, scale), ratio = MOVES[0], PROGRESSION_RATIOS[arm]
    progression, death, later = (lambda t, k=k, s=s: (t / s) ** k for k, s in MOVES)

    def first(t):
        return np.exp(-ratio * progression(t) - death(t))

    def second(t):
        def entering(u):
            since = {"forward": later(t) - later(u), "reset": later(t - u)}.get(structure, 0.0)
            return first(u) * ratio * shape / scale * (u / scale) ** (shape - 1) * np.exp(-since)

        return quad(entering, 0, t)[0]

    return second(time), quad(first, 0, time)[0], quad(second, 0, time)[0]


def _weibull(formula, data):
    return ol.fit(formula, data, "weibull").curve(draws=400)


def _followed(structure, arm, size, rng):
    """One arm's Weibull multi-state model, and its Aalen–Johansen estimate."""
    cumhaz = rng.exponential(size=(3, size)) / [[PROGRESSION_RATIOS[arm]], [1], [1]]
    progression, death, after = (s * each ** (1 / k) for (k, s), each in zip(MOVES, cumhaz, strict=True))
    (shape, scale), stop, first = MOVES[2], rng.uniform(3, 8, size), np.minimum(progression, death)
    if structure == "competing risks":
        cause = np.select([first > stop, progression < death], ["censored", "progressed"], "dead")
        data = pd.DataFrame({"time": np.minimum(first, stop), "cause": cause})
        curves = {
            ("event-free", name): _weibull("Surv(time, event)", data.assign(event=cause == name))
            for name in ("progressed", "dead")
        }
        return ol.multistate(curves), ol.aalen_johansen("Surv(time, cause)", data)
    forward = scale * ((progression / scale) ** shape + cumhaz[2]) ** (1 / shape)
    death = np.where(death < progression, death, forward if structure == "forward" else progression + after)
    times = {"pfs": np.minimum(first, stop), "os": np.minimum(death, stop)}
    data = pd.DataFrame({**times, "pfs_event": first <= stop, "os_event": death <= stop})
    rows = ol.transitions(data, ("pfs", "pfs_event"), ("os", "os_event"))
    formula = "Surv(start, stop, event)" if structure == "forward" else "Surv(duration, event)"
    moves = rows.groupby(["from", "to"], observed=True)
    curves = {move: _weibull(formula, own) for move, own in moves}
    return ol.multistate(curves, structure), ol.aalen_johansen("Surv(start, stop, event)", rows)


def state_coverage(structure, size, seed):
    """`misses` for the progressed state, modelled and observed, and for the differences between two arms."""
    rng = np.random.default_rng([14, STRUCTURES.index(structure), seed])
    (control, _), (treated, observed) = (_followed(structure, arm, size, rng) for arm in PROGRESSION_RATIOS)
    share, _, early = true_states(structure, "treated", 3.0)
    whole, without = (np.array(true_states(structure, arm, HORIZON)[1:]) for arm in ("treated", "control"))
    gains = ol.difference(treated, control).time_in_state(HORIZON)

    def progressed(frame):
        return frame[frame["state"] == "progressed"]

    return {
        "occupancy": misses(progressed(treated.occupancy(3)), share),
        "time in state": misses(progressed(treated.time_in_state(HORIZON)), whole[1]),
        "gain in the first state": misses(gains, whole[0] - without[0]),
        "gain in time dead": misses(gains.tail(1), without.sum() - whole.sum()),
        "observed occupancy": misses(progressed(observed.occupancy(3)), share),
        "observed time in state": misses(progressed(observed.time_in_state(3)), early),
    }
