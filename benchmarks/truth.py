"""The truth sweep: each kind of data against each number that users see, as Markdown tables of percentages.

A pair such as 2.1/3.0 is how often the truth lies below 95% limits, and how often above them.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import known_truth as truth


def summarised(results):
    """One row of a table, from each trial's findings."""
    row, outside = {}, 0
    for name in dict.fromkeys(name for found in results for name in found):
        values = np.array([found[name] for found in results if name in found], float)
        if values.ndim == 2:
            row[name], outside = (
                "{:.1f}/{:.1f}".format(*100 * values.mean(axis=0)),
                outside + values[:, 2].sum(),
            )
        else:
            row[name] = f"{100 * values.mean():.1f}"
    return {"trials": len(results), **row, "estimate outside limits": int(outside)}


def family_row(model, design, trials):
    results = [truth.coverage(model, design, seed) for seed in range(trials)]
    return {"family": model, "design": design, **summarised([found for found in results if found])}


def kind_row(kind, size, stretch, trials, resamples):
    results = [truth.audit(kind, size, stretch, seed, resamples) for seed in range(trials)]
    return {"data": kind, "patients an arm": size, "time ratio": stretch, **summarised(results)}


def state_row(structure, size, trials):
    results = [truth.state_coverage(structure, size, seed) for seed in range(trials)]
    return {"structure": structure, "patients an arm": size, **summarised(results)}


def show(rows):
    table = pd.DataFrame(rows).fillna("")
    for line in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
        print("|", " | ".join(map(str, line)), "|", flush=True)
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["families", "kinds", "states", "weights"])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--resamples", type=int, default=19, help="for each test of fit")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    run, trials = Parallel(options.jobs), options.trials
    if "families" in options.parts:
        designs = ("5 failures", "about 8 failures", "50 patients", "300 patients")
        show(run(delayed(family_row)(model, design, trials) for model in truth.TRUTHS for design in designs))
    if "kinds" in options.parts:
        cells = [(kind, *each) for kind in truth.KINDS for each in ((50, 1.0), (200, 1.0), (200, 1.4))]
        show(run(delayed(kind_row)(*cell, trials, options.resamples) for cell in cells))
    if "states" in options.parts:
        show(run(delayed(state_row)(structure, 200, trials) for structure in truth.STRUCTURES))
    if "weights" in options.parts:
        wins = [
            run(delayed(truth.exponential_wins)(w, seed) for seed in range(trials)) for w in (False, True)
        ]
        show(
            [
                {"weights": w, "exponential first": f"{100 * np.mean(each):.1f}"}
                for w, each in zip(("none", "random"), wins, strict=True)
            ]
        )


if __name__ == "__main__":
    main()
