"""How often the test of fit in `check` rejects a true model at the 5% level. It should be 3 to 7%.

Run `python benchmarks/calibration.py --jobs 2`. The trials are simulated here with NumPy alone.
"""

import argparse
import os
from collections.abc import Callable
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from joblib import Parallel, delayed

import outlive as ol
from outlive.arrays import Floats

Random = np.random.Generator
Lifetimes = Callable[[Random, int], Floats]
LEVEL = 0.05

# In months, with medians near 12.
TRUTHS: dict[str, Lifetimes] = {
    "exponential": lambda random, n: random.exponential(17, n),
    "weibull": lambda random, n: 16 * random.weibull(1.4, n),
    "gompertz": lambda random, n: np.log1p(random.exponential(0.05 / 0.04, n)) / 0.05,
    "lognormal": lambda random, n: random.lognormal(2.5, 0.9, n),
    "loglogistic": lambda random, n: np.exp(random.logistic(2.5, 0.55, n)),
    "gamma": lambda random, n: random.gamma(2, 7, n),
    "gengamma": lambda random, n: 12 * (random.gamma(4, size=n) / 4) ** 1.6,
    "spline_hazard_1": lambda random, n: 16 * random.weibull(1.4, n),
    "cure_weibull": lambda random, n: np.where(random.random(n) < 0.3, np.inf, 9 * random.weibull(1.4, n)),
}


class Trial(NamedTuple):
    """A formula and its data."""

    formula: str
    data: dict[str, object]


def censored(times: Floats, ends: Floats | float) -> dict[str, object]:
    """The columns of right-censored times."""
    return {"time": np.minimum(times, ends), "event": times <= ends}


def random_censoring(truth: Lifetimes, random: Random, n: int) -> Trial:
    """Staggered recruitment, and dropout."""
    ends = np.minimum(random.uniform(12, 48, n), random.exponential(60, n))
    return Trial("Surv(time, event)", censored(truth(random, n), ends))


def administrative(truth: Lifetimes, random: Random, n: int) -> Trial:
    """Everyone is followed for ten months, so most are censored."""
    return Trial("Surv(time, event)", censored(truth(random, n), 10.0))


def rounded_up(truth: Lifetimes, random: Random, n: int) -> Trial:
    """Times are rounded up to whole months."""
    times, ends = truth(random, n), random.uniform(12, 48, n)
    return Trial("Surv(time, event)", {"time": np.ceil(np.minimum(times, ends)), "event": times <= ends})


def rounded(truth: Lifetimes, random: Random, n: int) -> Trial:
    """Times are rounded to the nearest two months, and are at least two."""
    times, ends = truth(random, n), random.uniform(12, 48, n)
    recorded = 2 * np.maximum(np.rint(np.minimum(times, ends) / 2), 1)
    return Trial("Surv(time, event)", {"time": recorded, "event": times <= ends})


def covariates(truth: Lifetimes, random: Random, n: int) -> Trial:
    """Two arms with different follow-up, and a continuous covariate. Both stretch time."""
    arm, age = np.arange(n) % 2, random.normal(size=n)
    times, ends = truth(random, n) * np.exp(0.5 * arm - 0.4 * age), random.uniform(6, 30 + 30 * arm)
    return Trial("Surv(time, event) ~ arm + age", {**censored(times, ends), "arm": arm, "age": age})


def late_entry(truth: Lifetimes, random: Random, n: int) -> Trial:
    """Subjects enter at up to a year, if they are still free of the event, and are followed from then."""
    times, entry = truth(random, 5 * n), random.uniform(0, 12, 5 * n)
    seen = np.flatnonzero(times > entry)[:n]
    ends = entry[seen] + random.uniform(6, 30, len(seen))
    return Trial("Surv(entry, time, event)", {"entry": entry[seen], **censored(times[seen], ends)})


def inspected(times: Floats, visits: Floats) -> Trial:
    """Each time, known only to lie between two of its row of visits. An infinite visit never took place."""
    lower = np.where(visits < times[:, None], visits, 0).max(axis=1)
    upper = np.where(visits >= times[:, None], visits, np.inf).min(axis=1)
    return Trial("Interval(lower, upper)", {"lower": lower, "upper": upper})


def scheduled(truth: Lifetimes, random: Random, n: int) -> Trial:
    """One schedule of visits, which grow sparser, with dropout."""
    schedule = np.array([2.0, 4, 6, 9, 12, 18, 24, 36])
    return inspected(truth(random, n), np.where(schedule < random.uniform(10, 60, (n, 1)), schedule, np.inf))


def irregular(truth: Lifetimes, random: Random, n: int) -> Trial:
    """Each subject has up to twelve visits of their own, one to seven months apart."""
    visits = random.uniform(1, 7, (n, 12)).cumsum(axis=1)
    return inspected(truth(random, n), np.where(visits < random.uniform(12, 48, (n, 1)), visits, np.inf))


def current_status(truth: Lifetimes, random: Random, n: int) -> Trial:
    """Each subject is inspected once."""
    return inspected(truth(random, n), random.uniform(1, 36, (n, 1)))


Design = Callable[[Lifetimes, Random, int], Trial]
CASES: list[tuple[str, Design, str]] = [
    ("random censoring", random_censoring, "exponential"),
    ("random censoring", random_censoring, "gompertz"),
    ("random censoring", random_censoring, "gengamma"),
    ("random censoring", random_censoring, "spline_hazard_1"),
    ("random censoring", random_censoring, "cure_weibull"),
    ("administrative censoring", administrative, "lognormal"),
    ("rounded up to months", rounded_up, "exponential"),
    ("rounded to two months", rounded, "weibull"),
    ("arm and a continuous covariate", covariates, "loglogistic"),
    ("late entry", late_entry, "gamma"),
    ("intervals, one schedule", scheduled, "weibull"),
    ("intervals, irregular visits", irregular, "lognormal"),
    ("one inspection", current_status, "weibull"),
]


def p_value(case: int, trial: int, subjects: int, resamples: int) -> float:
    """The p-value of the true model in one trial: NaN if it has no regular maximum there."""
    _, design, model = CASES[case]
    formula, data = design(TRUTHS[model], np.random.default_rng([case, trial]), subjects)
    return float(ol.compare(formula, data, [model]).check(resamples, n_jobs=1).table["p_value"].iloc[0])


def main() -> None:
    """Print a Markdown table, with a row for each design and model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="for each row")
    parser.add_argument("--subjects", type=int, default=200)
    parser.add_argument("--resamples", type=int, default=19, help="one less than a multiple of 20")
    parser.add_argument("--only", default="", help="a word from the designs or models to run")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print(f"{options.subjects} subjects in each trial, and {options.resamples} resamples in each test.\n")
    print("| design | true model | trials tested | rejected at 5% | standard error |\n|---|---|--:|--:|--:|")
    for case, (name, _, model) in enumerate(CASES):
        if options.only not in f"{name} {model}":
            continue
        jobs = (delayed(p_value)(case, i, options.subjects, options.resamples) for i in range(options.trials))
        values = np.array(Parallel(n_jobs=options.jobs)(jobs))
        tested = values[~np.isnan(values)]
        rate = np.mean(tested <= LEVEL)
        error = np.sqrt(rate * (1 - rate) / len(tested))
        print(f"| {name} | {model} | {len(tested):,} | {rate:.1%} | {error:.1%} |", flush=True)


if __name__ == "__main__":
    main()
