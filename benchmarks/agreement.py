"""Whether importance sampling and Markov chains give the same posterior, for every family on bc and ovarian.

    python benchmarks/agreement.py [--data ovarian] [--models weibull,genf] [--all-nuts] [--jobs 2]

The chains are those of method="hmc". That takes minutes for each generalised gamma or F, so without
--all-nuts these get Metropolis chains, which run side by side until R-hat is at most 1.01 and 2,000 draws
are effective.

For each coefficient, the two are compared on the mean, and on the shares below the chains' 5% and 95%
quantiles, where a missed ridge or second mode would show. The table has the largest gap, in Monte Carlo
standard errors. The exit code is 1 if any is above 4.5, or if a sampler refuses.
"""

import argparse
import os
import sys
from time import perf_counter

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from arviz_stats.base import array_stats
from joblib import Parallel, delayed

import outlive as ol
from outlive.estimation.bayes.criteria import posterior_criteria
from outlive.estimation.bayes.importance import Proposal, SamplerResult, at_modes
from outlive.estimation.bayes.log_posterior import LogPosterior
from outlive.families.names import find_families

FORMULAS = {"bc": "Surv(recyrs, censrec) ~ group", "ovarian": "Surv(futime, fustat) ~ rx"}
MODELS = "all,weibull_ph,piecewise_2,cure_weibull,cure_lognormal,cure_gompertz,nmcure_weibull"
SLOW_FOR_NUTS = ("genf", "gengamma")
LARGEST_GAP = 4.5
CHAINS, THINNING, BLOCK, WARM_UP_BLOCKS, MOST_BLOCKS = 16, 10, 50, 3, 400


def by_chain(fit):
    """Draws on the estimation scale, by coefficient, chain and step."""
    posterior = fit.estimate.posterior
    draws = np.moveaxis(posterior.draws[posterior.chains], -1, 0)
    return draws[np.ptp(draws, axis=(1, 2)) > 0]


def nuts(*arguments):
    """Draws as in `by_chain`, R-hat, and the criteria."""
    fit = ol.fit(*arguments, method="hmc")
    return by_chain(fit), fit.diagnostics["r_hat"], fit.estimate.posterior.criteria


def walk(target, points, archive, random):
    """A block of thinned steps, by chain. A move is a random part of the gap between two archived points."""
    density, kept = target.values(points)[0], []
    for step in range(BLOCK * THINNING):
        one, other = archive[random.integers(len(archive), size=(2, CHAINS))]
        proposed = points + (one - other) * random.uniform(0.2, 1, (CHAINS, 1))
        new = target.values(proposed)[0]
        accepted = np.log(random.random(CHAINS)) < new - density
        points, density = np.where(accepted[:, None], proposed, points), np.where(accepted, new, density)
        if step % THINNING == 0:
            kept.append(points)
    return np.stack(kept, axis=1)


def metropolis(*arguments):
    """As `nuts`, by differential evolution (ter Braak and Vrugt, 2008), with the archive fixed after warm-up."""
    target, random = LogPosterior(ol.fit(*arguments).estimate), np.random.default_rng(0)
    archive = Proposal(at_modes(target.modes())).draw(1024, random)
    points, blocks = archive[np.isfinite(target.values(archive)[0])][:CHAINS], []
    for done in range(1, MOST_BLOCKS + 1):
        block = walk(target, points, archive, random)
        points = block[:, -1]
        if done <= WARM_UP_BLOCKS:
            archive = np.vstack(block)
            continue
        blocks.append(block)
        chains = np.concatenate(blocks, axis=1)
        watched = np.moveaxis(chains, -1, 0)
        if (r_hat := array_stats.rhat(watched).max()) <= 1.01 and array_stats.ess(watched).min() >= 2000:
            points = np.vstack(chains)
            draws = target.coordinates.outward(points)[0].T.reshape(-1, *chains.shape[:2])
            return (
                draws,
                r_hat,
                posterior_criteria(target, SamplerResult(points, target.values(points)[1], CHAINS, {}, ""))[
                    0
                ],
            )
    raise ol.OutliveError("The Metropolis chains did not mix.")


def largest_gap(quick, theirs):
    ours = by_chain(quick)
    low, high = np.quantile(theirs, [0.05, 0.95], axis=(1, 2), keepdims=True)
    gaps = []
    for measure in (lambda x: x, lambda x: 1.0 * (x < low), lambda x: 1.0 * (x < high)):
        one, other = measure(ours), measure(theirs)
        ess = quick.diagnostics["ess"], array_stats.ess(other, method="mean")
        error = other.std(axis=(1, 2)) * np.sqrt(1 / ess[0] + 1 / ess[1])
        gaps.append(np.abs(one.mean(axis=(1, 2)) - other.mean(axis=(1, 2))) / error)
    return float(np.max(gaps))


def compare(data, model, all_nuts):
    """A row of the table, and whether it passes."""
    arguments = FORMULAS[data], ol.dataset(data), model
    sampler = metropolis if model in SLOW_FOR_NUTS and not all_nuts else nuts
    try:
        quick, began = ol.fit(*arguments, method="bayes"), perf_counter()
        with np.errstate(all="ignore"):
            chains, r_hat, scores = sampler(*arguments)
    except ol.OutliveError as error:
        return f"| {data} | {model} | refused: {error} |", False
    gap, k_hat = largest_gap(quick, chains), quick.diagnostics.get("k_hat")
    cells = [
        *[data, model, sampler.__name__, "handed over" if k_hat is None else f"{k_hat:.2f}"],
        *[f"{r_hat:.3f}", f"{gap:.1f}"],
        *(f"{getattr(quick, name):.1f}, {scores[name]:.1f}" for name in ("dic", "looic")),
        f"{quick.seconds:.1f}, {perf_counter() - began:.1f}",
    ]
    return f"| {' | '.join(cells)} |", gap <= LARGEST_GAP


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", choices=FORMULAS, nargs="+", default=list(FORMULAS))
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--all-nuts", action="store_true")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    # The slowest go first, so that no core waits for one at the end.
    models = sorted(
        (each.name for each in find_families(options.models)), key=lambda m: m not in SLOW_FOR_NUTS
    )
    cases = [(data, model, options.all_nuts) for model in models for data in options.data]
    print("| data | model | chains | k-hat | R-hat | largest gap | DIC (bayes, chains) | LOOIC | seconds |")
    print("|---|---|---" + "|---:" * 6 + "|")
    failures, run = 0, Parallel(options.jobs, return_as="generator", batch_size=1)
    for row, passed in run(delayed(compare)(*case) for case in cases):
        print(row, flush=True)
        failures += not passed
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
