"""How often 95% intervals cover the truth at 300 subjects, for each standard family, as a Markdown table."""

import argparse

import numpy as np
from joblib import Parallel, delayed

import outlive as ol

EFFECT, SUBJECTS, TIME = 0.3, 300, 4.0
# The first parameter named takes the treatment effect.
TRUTHS = {
    "exponential": {"rate": 0.2},
    "weibull": {"scale": 4.0, "shape": 1.4},
    "gompertz": {"rate": 0.1, "shape": 0.2},
    "lognormal": {"meanlog": 1.2, "sdlog": 0.9},
    "loglogistic": {"scale": 3.5, "shape": 1.8},
    "gamma": {"rate": 0.4, "shape": 1.8},
    "gengamma": {"mu": 1.2, "sigma": 0.8, "Q": 0.4},
}


def covered(model, seed):
    """Whether each parameter's interval, then those of survival and the median, hold the truth."""
    rng, truth, arm = np.random.default_rng(seed), TRUTHS[model], np.arange(SUBJECTS) % 2
    location, value = next(iter(truth.items()))
    moved = value + EFFECT * arm if location in ("mu", "meanlog") else value * np.exp(EFFECT * arm)
    failure, stop = (
        ol.distribution(model, **{**truth, location: moved}).random(SUBJECTS, rng),
        rng.uniform(3, 12, SUBJECTS),
    )
    fit = ol.fit(
        "Surv(time, event) ~ arm",
        {"time": np.minimum(failure, stop), "event": failure < stop, "arm": arm},
        model,
    )
    control, table = ol.distribution(model, **truth), fit.table
    limits = {name: (table.loc[name], value) for name, value in {**truth, "arm": EFFECT}.items()}
    limits[f"S({TIME:g})"] = fit.survival([TIME], {"arm": 0}).iloc[0], control.survival(TIME)
    limits["median"] = fit.median({"arm": 0}).iloc[0], control.quantile(0.5)
    return {name: row["lower"] <= value <= row["upper"] for name, (row, value) in limits.items()}


def shares(model, trials):
    results = [covered(model, seed) for seed in range(trials)]
    return ", ".join(f"{name} {100 * np.mean([each[name] for each in results]):.1f}" for name in results[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    rows = Parallel(options.jobs)(delayed(shares)(model, options.trials) for model in TRUTHS)
    print("| family | coverage (%) |\n|---|---|")
    for model, row in zip(TRUTHS, rows, strict=True):
        print(f"| {model} | {row} |")


if __name__ == "__main__":
    main()
