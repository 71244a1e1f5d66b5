"""Cox–Snell residuals, and a measure of how far they are from what the model expects."""

import numpy as np
from scipy.special import exprel

from outlive.arrays import Floats, Ints
from outlive.data.sample import Outcome
from outlive.estimation.model import SampleModel

CUTS = 20
_SHARES = (np.arange(CUTS) + 0.5) / CUTS
_BLOCK = 4096
_HAIR = 1e-9


def residuals(model: SampleModel, coefficients: Floats) -> Outcome:
    """The outcome with each time t as H(t | x): censored unit exponentials, if the model is right."""
    sample, outcome = model.sample, model.sample.outcome
    distribution = model.distribution(coefficients, sample)
    expected = sample.background.cumhaz if sample.background else None

    def cumhaz(name: str, times: Floats) -> Floats:
        own: Floats = distribution.cumhaz(times)
        return own if expected is None else own + expected[name]

    def closing(name: str, times: Floats) -> Floats:
        return np.where(times < np.inf, cumhaz(name, times), np.inf)

    lower = cumhaz("lower", outcome.lower)
    return Outcome(
        lower,
        closing("upper", outcome.upper) if outcome.has_intervals else np.where(outcome.failed, lower, np.inf),
        None if outcome.entry is None else cumhaz("entry", outcome.entry),
        None if outcome.truncation is None else closing("truncation", outcome.truncation),
        outcome.counts,
        outcome.sampling_weights,
    )


def misfit(residual: Outcome, starts: Ints) -> float:
    """An Anderson–Darling statistic for the hazard. Rows are in order of arm, beginning at `starts`.

    Each of 20 quantiles of the events' residuals cuts follow-up in two. On each side, O events were observed
    and E expected from the time at risk, which adds (O - E)² / V, with V = (O + 2E) / 3 + 1/2: nearly the
    Poisson deviance. The mean over cuts for all rows together is added to the sum of the arms' own, scaled by
    the root of their number.
    """
    failed = residual.failed
    middles = np.sort(residual.lower[failed] + residual.upper[failed]) / 2
    cuts = np.append(middles[(_SHARES * len(middles)).astype(int)], 1e200)[:, None]
    totals = np.zeros((2, CUTS + 1, len(starts)))
    for arm, (start, stop) in enumerate(zip(starts, [*starts[1:], len(residual)], strict=True)):
        for first in range(start, stop, _BLOCK):
            rows = slice(first, min(first + _BLOCK, stop))
            totals[..., arm] += _tally(cuts, residual.lower[rows], residual.upper[rows])
            if residual.entry is not None or residual.truncation is not None:
                totals[1, :, arm] -= _window(cuts, residual, rows)
    pooled = _chi_square(totals.sum(axis=2))
    return pooled if len(starts) == 1 else pooled + _chi_square(totals) / len(starts) ** 0.5


def _tally(cuts: Floats, lower: Floats, upper: Floats) -> Floats:
    """O, and O - E, before each cut, for unit exponentials known to lie in (lower, upper].

    A row with a share f of its interval of width w before the cut has, on average,
    O - E = f w / (e^w - 1) - min(cut, lower). An exact time is a hair wide, so ties on a cut split evenly.
    """
    closed = upper < np.inf
    start = lower[closed] * (1 - _HAIR)
    width = np.maximum(upper[closed] * (1 + _HAIR) - start, 1e-100)
    share = np.minimum(np.maximum((cuts - start) / width, 0.0), 1.0)
    return np.array([share.sum(axis=1), share @ (1 / exprel(width)) - np.minimum(cuts, lower).sum(axis=1)])


def _window(cuts: Floats, residual: Outcome, rows: slice) -> Floats:
    """The O - E that comes only from being seen in (entry, truncation]."""
    size = rows.stop - rows.start
    entry = np.zeros(size) if residual.entry is None else residual.entry[rows]
    truncation = np.full(size, np.inf) if residual.truncation is None else residual.truncation[rows]
    excess: Floats = _tally(cuts, entry, truncation)[1]
    return excess


def _chi_square(totals: Floats) -> float:
    before = totals[:, :-1]
    observed, excess = np.concatenate([before, totals[:, -1:] - before], axis=1)
    variance = (observed + 2 * np.maximum(observed - excess, 0.0)) / 3 + 0.5
    return float((excess**2 / variance).sum()) / CUTS
