"""Whether importance sampling and NUTS give the same posterior, for every family on bc and ovarian.

    python benchmarks/agreement.py [--data ovarian] [--models weibull,genf] [--draws 4000] [--jobs 2]

For each coefficient, the two are compared on the mean, and on the shares below NUTS's 5% and 95% quantiles,
where a missed ridge or second mode would show. The table has the largest gap, in Monte Carlo standard
errors. The exit code is 1 if any is above 4.5.
"""

import argparse
import os
import sys

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from arviz_stats.base import array_stats
from joblib import Parallel, delayed

import outlive as ol
from outlive.families.names import find_families

FORMULAS = {"ovarian": "Surv(futime, fustat) ~ rx", "bc": "Surv(recyrs, censrec) ~ group"}
MODELS = "all,weibull_ph,piecewise_2,cure_weibull,cure_lognormal,cure_gompertz,nmcure_weibull"
LARGEST_GAP = 4.5


def by_chain(fit):
    """Draws on the estimation scale, by coefficient, chain and step."""
    posterior = fit.estimate.posterior
    draws = np.moveaxis(posterior.draws[posterior.chains], -1, 0)
    return draws[draws.std(axis=(1, 2)) > 0]


def largest_gap(quick, slow):
    ours, theirs = by_chain(quick), by_chain(slow)
    low, high = np.quantile(theirs, [0.05, 0.95], axis=(1, 2), keepdims=True)
    gaps = []
    for measure in (lambda x: x, lambda x: 1.0 * (x < low), lambda x: 1.0 * (x < high)):
        one, other = measure(ours), measure(theirs)
        ess = quick.diagnostics["ess"], array_stats.ess(other, method="mean")
        error = other.std(axis=(1, 2)) * np.sqrt(1 / ess[0] + 1 / ess[1])
        gaps.append(np.abs(one.mean(axis=(1, 2)) - other.mean(axis=(1, 2))) / error)
    return float(np.max(gaps))


def compare(data, model, draws):
    """A row of the table, and the gap."""
    fits = {}
    for method in ("bayes", "hmc"):
        try:
            fits[method] = ol.fit(FORMULAS[data], ol.dataset(data), model, method=method, draws=draws)
        except ol.OutliveError as error:
            return f"| {data} | {model} | {method} refused: {error} |", 0.0
    quick, slow = fits.values()
    gap, k_hat = largest_gap(quick, slow), quick.diagnostics.get("k_hat")
    cells = [
        *[data, model, "handed over" if k_hat is None else f"{k_hat:.2f}"],
        *[f"{slow.diagnostics['r_hat']:.3f}", f"{gap:.1f}"],
        *(f"{getattr(quick, name):.1f}, {getattr(slow, name):.1f}" for name in ("dic", "looic", "seconds")),
    ]
    return f"| {' | '.join(cells)} |", gap


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", choices=FORMULAS, nargs="+", default=list(FORMULAS))
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--draws", type=int, default=4000)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    cases = [(data, family.name) for data in options.data for family in find_families(options.models)]
    print("| data | model | k-hat | R-hat | largest gap | DIC (bayes, hmc) | LOOIC | seconds |")
    print("|---|---" + "|---:" * 6 + "|")
    worst, run = 0.0, Parallel(options.jobs, return_as="generator")
    for row, gap in run(delayed(compare)(*case, options.draws) for case in cases):
        print(row, flush=True)
        worst = max(worst, gap)
    sys.exit(worst > LARGEST_GAP)


if __name__ == "__main__":
    main()
