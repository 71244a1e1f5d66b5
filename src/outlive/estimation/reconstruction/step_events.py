"""How many events each step holds.

One event among n at risk takes S / n off a Kaplan–Meier curve. That *drop* stays the same until someone is
censored, and then grows. So a pattern of censoring fixes the drop at every step, and is likely if the steps'
heights are whole numbers of drops. Each interval weighs many patterns in this way. Where the steps are too
fine to show single events, or the points too sparse, the patterns fit alike and the usual ones prevail.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np

from outlive.arrays import Bools, Floats
from outlive.estimation.reconstruction.steps import Interval

KNOTS = np.linspace(0, 1, 101)
"""A pattern is the share of an interval's censoring that is over at these shares of its length."""

_RESOLVED = 3
"""A drop must be so many standard errors tall for steps of one and two events to be told apart."""
_UNUSUAL, _SINGLES = 0.1, 0.03
"""The prior probability of all the patterns that need evidence, and of those read straight off the heights."""
_FITS = 6.0
"""A pattern fits if its log-likelihood is within this of the best: the 1% point for three parameters."""
_FAINT = 0.3
"""What each barely resolved step adds to that allowance, because smoothing the noise distorts its height."""


@dataclass(frozen=True)
class StepEvents:
    """What is known of each step of an interval: the mean and variance of its events and of its drop."""

    events: Floats
    events_variance: Floats
    drop: Floats
    drop_variance: Floats
    height_error: float
    pattern: Floats

    @property
    def resolved(self) -> Bools:
        """Whether one event stands out from the error of a height."""
        return self.drop >= _RESOLVED * self.height_error


@dataclass(frozen=True)
class _StepKind:
    """What a curve's steps are like.

    Beyond its first event a step holds from `fewest` to `most` on average, as the heights nearby suggest.
    Their number is Poisson if `regular`, and otherwise geometric. A share of the falls are `stray`: no whole
    step, but a slip of the hand or part of an upright. The `prior` probability settles curves of few steps,
    where one twice as tall as the last is seldom a tie.
    """

    fewest: float
    most: float
    regular: bool = False
    stray: float = 0.02
    prior: float = 0.05


_KINDS = (
    _StepKind(0.005, 0.005, prior=0.85),  # Each step was clicked, and ties are rare.
    _StepKind(0.1, 0.3, stray=0.2),  # A trace, which runs some steps together and splits others.
    _StepKind(0.3, np.inf),  # Events are tied at visits, or the points are far apart.
    _StepKind(0.1, np.inf, regular=True),  # Times are rounded, or the points are on a grid.
)


@dataclass(frozen=True)
class _Digitising:
    """The standard error of a step's height, and the kind of steps."""

    height_error: float
    kind: _StepKind


@dataclass(frozen=True)
class _PatternFits:
    """A row for each pattern of an interval: its log-likelihood, and the mean and variance of each step's events."""

    loglik: Floats
    events: Floats
    variance: Floats


def count_events(
    intervals: Sequence[Interval], scatter: float, runs_out: bool, total: int | None
) -> tuple[list[StepEvents], tuple[int, int]]:
    """Each interval's events, and the fewest and most in all that fit the steps.

    `scatter` is the standard deviation of the points. With `runs_out`, follow-up is expected to run out
    during the last interval. A known `total` favours the patterns that give it, and leaves the range alone.
    """
    from scipy.special import logsumexp

    singles = _may_be_singles(intervals)
    models, kinds = _models(intervals, runs_out, singles), _KINDS if singles else _KINDS[1:]
    options = [_Digitising(*each) for each in product(_height_errors(intervals, scatter), kinds)]
    scores = np.array(
        [sum(logsumexp(model.loglik(option) + model.log_prior) for model in models) for option in options]
    )
    best = options[(scores + np.log([option.kind.prior for option in options])).argmax()]
    fits = [model.fits(best) for model in models]
    tilt = 0.0 if total is None else _tilt(models, fits, total)
    found = [model.posterior(fit, best, tilt) for model, fit in zip(models, fits, strict=True)]
    # Any account of the digitising with a twentieth of the best one's likelihood has its say in the range.
    plausible = np.flatnonzero(scores > scores.max() - np.log(20))
    ranges = np.array([_event_range(models, options[i], scatter) for i in plausible])
    return found, (int(ranges.min()), int(ranges.max()))


class _CensoringModel:
    """The patterns of one interval. Their drops are rounded to a grid, on which each step is judged once."""

    def __init__(self, interval: Interval, usual: Floats, typical_height: Floats, singles: bool) -> None:
        self.interval, self.usual, self.typical_height = interval, len(usual), typical_height[:, None]
        least, most = interval.least_drop, interval.most_drop
        growth = np.log(most / least)
        # Steps of 3% are within the doubt below, and at least 8 keep the rounding of a small growth small.
        self.drops = least * np.exp(np.linspace(0, growth, int(growth / 0.03) + 9))
        censored = 1 - least / most if interval.staying else 1
        shares = (interval.time - interval.start) / max(interval.end - interval.start, 1e-300)
        knots = np.rint(shares * (len(KNOTS) - 1)).astype(np.intp)
        read_off = 1 - least / _single_drops(interval)
        patterns = [usual, _unusual_patterns()]
        at_steps = np.concatenate([*(each[:, knots] * censored for each in patterns), read_off])
        from_start = np.pad(read_off / max(censored, 1e-300), [(0, 0), (1, 0)])
        patterns.append(np.array([np.interp(KNOTS, np.append(0, shares), row) for row in from_start]))
        self.patterns, sizes = np.concatenate(patterns), [len(each) for each in patterns]
        # Where steps are seldom single, those patterns are as unlikely as any other unusual one.
        priors = [1 - _UNUSUAL - _SINGLES, _UNUSUAL, _SINGLES if singles else _UNUSUAL / sizes[1]]
        self.log_prior = np.log(np.divide(priors, sizes)).repeat(sizes)
        place = -np.log(np.maximum(1 - at_steps, least / most)) / max(growth, 1e-300)
        self.places = np.rint(place.clip(0, 1) * (len(self.drops) - 1)).astype(np.intp)
        self.cells = self.places + len(self.drops) * np.arange(len(knots))
        # The relative variance of a true drop about its pattern's: 2% for the grid, 8% of the growth so far
        # for the patterns' coarseness, and the binomial variance of the number who have been censored.
        binomial = np.minimum((self.drops - least) / interval.before[:, None], 0.1)
        self.doubt = 0.02**2 + (0.08 * np.log(self.drops / least)) ** 2 + binomial

    def loglik(self, digitising: _Digitising) -> Floats:
        return np.asarray(self._on_grid(digitising)[0].take(self.cells).sum(axis=1))

    def fits(self, digitising: _Digitising) -> _PatternFits:
        loglik, events, variance = (table.take(self.cells) for table in self._on_grid(digitising))
        # A step of over three events is a poor witness, as the spacing of the points shapes it as much as the drop.
        # All such steps count for a tenth each, and for two in all.
        usual = self.drops[self.places[: self.usual]].mean(axis=0)
        crowded = (self.typical_height[:, 0] > 3 * usual) & (
            digitising.kind.most > 0.1 or self.interval.parts > 2
        )
        return _PatternFits(
            loglik @ np.where(crowded, min(0.1, 2 / max(crowded.sum(), 1)), 1), events, variance
        )

    def weights(self, fits: _PatternFits, tilt: float) -> Floats:
        """Each pattern's posterior probability, times exp(`tilt`) for each of its events.

        Without a tilt, the usual patterns stand alone for as long as they are more likely than not.
        """
        scores = fits.loglik + self.log_prior + tilt * fits.events.sum(axis=1)
        weights = np.exp(scores - scores.max())
        if not tilt and weights[: self.usual].sum() > weights.sum() / 2:
            weights[self.usual :] = 0
        return np.asarray(weights / weights.sum())

    def posterior(self, fits: _PatternFits, digitising: _Digitising, tilt: float) -> StepEvents:
        weights, drops = self.weights(fits, tilt), self.drops[self.places]
        events, drop = weights @ fits.events, 1 / (weights @ (1 / drops))
        return StepEvents(
            events,
            weights @ (fits.variance + (fits.events - events) ** 2),
            drop,
            weights @ (self.doubt.take(self.cells) * drops**2 + (drops - drop) ** 2),
            digitising.height_error,
            weights @ self.patterns,
        )

    def _on_grid(self, digitising: _Digitising) -> tuple[Floats, Floats, Floats]:
        """For each step and drop: the log density of the height, and the mean and variance of the events.

        A step's mean number of events follows from the heights nearby, so that a height says little of the
        drop except by being a multiple of it. Drops too small to resolve are judged alike, unless the steps
        are regular, when their variation still shows the drop.
        """
        from scipy.special import gammaln

        height, kind, error = self.interval.height[:, None], digitising.kind, digitising.height_error
        resolved = self.drops >= _RESOLVED * error
        drop = self.drops if kind.regular else np.maximum(self.drops, _RESOLVED * error)
        further = np.clip(self.typical_height / drop - 1, kind.fewest, kind.most)
        # A further fall on the same upright is another event, or only another pixel, about one time in three.
        further = further + 0.3 * (self.interval.parts[:, None] - 1)
        # Noise hides a fall, and so doubles the next, about one time in 20 where the drop is barely resolved.
        further = further + 0.5 * np.minimum(error / drop, 1 / _RESOLVED) ** 2

        def chance(events: Floats) -> Floats:
            if kind.regular:
                return np.asarray(np.exp((events - 1) * np.log(further) - further - gammaln(events)))
            return np.asarray((further / (1 + further)) ** (events - 1) / (1 + further))

        events = np.maximum(np.rint(height / drop), 2) + np.array([-1, 0, 1])[:, None, None]
        variance = error**2 + self.doubt * (events * drop) ** 2
        # Normal curves a drop apart add up to a flat line once their standard deviation is 0.6 of it.
        blurred = (variance[1] > (0.6 * drop) ** 2) & (events[1] > 2)
        smooth = chance(np.maximum(height / drop, 1)) / drop
        if kind.regular:
            blurred |= ~resolved
            smooth = np.where(
                resolved, smooth, _normal(height - (1 + further) * drop, error**2 + further * drop**2)
            )
        whole = np.where(blurred, 0, chance(events) * _normal(height - events * drop, variance))
        scale = np.maximum(self.typical_height, drop)
        other = kind.stray / (1 - kind.stray) * np.exp(-height / scale) / scale + blurred * smooth + 1e-300
        density, ratio = whole.sum(axis=0) + other, height / self.drops
        mean = ((whole * events).sum(axis=0) + other * ratio) / density
        spread = ((whole * (events - mean) ** 2).sum(axis=0) + other * (ratio - mean) ** 2) / density
        return (
            np.log(density * (1 - kind.stray)),
            np.where(resolved, mean, ratio),
            np.where(resolved, spread, 0),
        )


def _normal(gap: Floats, variance: Floats) -> Floats:
    return np.asarray(np.exp(-(gap**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance))


def _may_be_singles(intervals: Sequence[Interval]) -> bool:
    """False if the table, which gives the drop to within a fifth or so, shows 1.3 events a fall in ten or more."""
    within = intervals[:-1]
    events = sum(2 * each.height.sum() / (each.least_drop + each.most_drop) for each in within)
    falls = sum(int(each.parts.sum()) for each in within)
    return bool(falls < 10 or events < 1.3 * falls)


def _models(intervals: Sequence[Interval], runs_out: bool, singles: bool) -> list[_CensoringModel]:
    from scipy.ndimage import uniform_filter1d

    # Ten neighbours average out the number of ties, yet follow the growth of the drop.
    height = np.concatenate([interval.height for interval in intervals])
    typical = (11 * uniform_filter1d(height, 11, mode="mirror") - height) / 10
    cuts = np.cumsum([len(interval.height) for interval in intervals[:-1]], dtype=np.intp)
    usual = [KNOTS[None]] * (len(intervals) - 1) + [_usual_last_patterns(intervals, runs_out)]
    return [
        _CensoringModel(*each, singles)
        for each in zip(intervals, usual, np.split(typical, cuts), strict=True)
    ]


def _usual_last_patterns(intervals: Sequence[Interval], runs_out: bool) -> Floats:
    """Past the table, censoring keeps its last rate, until follow-up starts to run out for staggered entrants.

    That may start at any time. It has already in about a fifth of the patterns, and in an eighth never does.
    """
    growth, lengths = 1.0, 0.0
    if len(intervals) > 1:
        previous, last = intervals[-2:]
        growth = previous.most_drop / previous.least_drop
        lengths = (last.end - last.start) / (previous.end - previous.start)
    rate = min((growth - 1) * lengths, 1)
    if not runs_out:
        return rate * KNOTS[None]
    onsets = np.linspace(-0.25, 1.15, 29).clip(0, 1)[:, None]
    running_out = np.minimum((1 + 1e-9 - KNOTS) / (1 + 1e-9 - onsets), 1)
    # The share still followed falls in a straight line if entry was staggered, and exponentially under dropout.
    straight = (1 - rate * np.minimum(KNOTS, onsets)) * running_out
    curved = growth ** (-lengths * np.minimum(KNOTS, onsets)) * running_out
    return np.asarray(1 - np.concatenate([straight, curved]))


@cache
def _unusual_patterns() -> Floats:
    """Some censoring is steady, some of the rest comes in one spell, and what is left comes at the end."""
    spells = [
        np.clip((KNOTS - first) / max(last - first, 1e-9), 0, 1) if last else np.ones_like(KNOTS)
        for first, last in combinations_with_replacement(np.linspace(0, 1, 11), 2)
    ]
    mixes = product((0, 0.15, 0.3, 0.5, 0.75), (0.2, 0.4, 0.6, 0.8, 1), spells)
    return np.array(
        [0 * KNOTS, *(steady * KNOTS + (1 - steady) * share * spell for steady, share, spell in mixes)]
    )


def _single_drops(interval: Interval) -> Floats:
    """The drops if every step is one event, and if only the lowest from each time on are."""
    from scipy.optimize import isotonic_regression

    lowest = np.minimum.accumulate(interval.height[::-1])[::-1]
    every = isotonic_regression(interval.height / interval.parts).x if len(lowest) else lowest
    return np.array([every, lowest]).clip(interval.least_drop, interval.most_drop)


def _height_errors(intervals: Sequence[Interval], scatter: float) -> Floats:
    """The standard errors of a height to try, from the least that the points allow to half a usual step."""
    height = np.concatenate([interval.height for interval in intervals])
    drop = np.concatenate([np.full(len(each.height), each.least_drop) for each in intervals])
    # A height is the difference of two levels, each of a point or two. Under 2% of a drop, the grid is coarser.
    least = max(1.2 * scatter, 0.02 / intervals[0].entering)
    if not len(height):
        return np.array([least])
    # Until a drop is nearly two pixels, rounding makes one event look like two, and two like one.
    least = max(least, 1.7 * _pixel(height, intervals[0].entering) / _RESOLVED)
    single = height < 1.25 * drop
    if not single[0] and single.mean() < 0.05:
        # No single event shows where the table gives its size, so even the lowest steps are left unresolved.
        least = max(least, 1.25 * np.quantile(height, 0.1) / _RESOLVED)
    most = max(np.median(height) / 2, least)
    # Values about 1.7 times apart are near enough to the best, and seven keep the search short.
    return np.geomspace(least, most, 1 + min(int(np.log2(most / least) * 1.3), 6))


def _pixel(height: Floats, patients: int) -> float:
    """The unit to which heights were rounded, if any. Steps of 1 / n that never grow are events, not pixels."""
    # Pixels that were rounded again, to a tenth of a per cent say, are multiples only to within a fifth. They
    # differ from events in not starting at 1 / n, which 20 steps show to about 7%.
    lowest = height[height < 1.4 * np.quantile(height, 0.1)]
    ratios, first = height / lowest.mean(), lowest[: len(lowest) // 3 + 1].mean()
    if (
        len(lowest) >= 20
        and np.mean(abs(ratios - np.rint(ratios)) < 0.22) > 0.9
        and abs(first * patients - 1) > 0.07
    ):
        return float(lowest.mean())
    differences = np.diff(np.sort(height), prepend=0)
    unit = float(differences[differences > height.min() / 20].min())
    if abs(height / unit - np.rint(height / unit)).max() > 0.02:
        return 0
    grows = np.median(height[-7:]) > np.median(height[: len(height) // 2 + 1]) + unit / 2
    uncensored = abs(unit * patients - 1) < 0.02 and not grows
    return 0 if uncensored else unit


def _tilt(models: Sequence[_CensoringModel], fits: Sequence[_PatternFits], total: int) -> float:
    """The tilt under which `total` events are expected, or as near to that as any pattern comes."""
    low, high = -7.0, 7.0  # sinh(7) is 548 for each event, which outweighs any likelihood.
    for _ in range(30):
        middle = (low + high) / 2
        expected = sum(
            min(model.weights(fit, np.sinh(middle)) @ fit.events.sum(axis=1), model.interval.most_events)
            for model, fit in zip(models, fits, strict=True)
        )
        if abs(expected - total) < 0.25:
            break
        low, high = (middle, high) if expected < total else (low, middle)
    return float(np.sinh(middle))


def _event_range(models: Sequence[_CensoringModel], digitising: _Digitising, scatter: float) -> Floats:
    """The extremes over the patterns that fit, widened by two standard deviations of the count under each."""
    extremes, variance = np.zeros(2), 0.0
    for model in models:
        fits, interval = model.fits(digitising), model.interval
        faint = (interval.height / interval.parts < 2 * _RESOLVED * digitising.height_error).sum()
        loglik = model.loglik(digitising)
        fitting = loglik > loglik.max() - _FITS - _FAINT * faint
        totals = np.minimum(fits.events[fitting].sum(axis=1), interval.most_events)
        extremes += totals.min(), totals.max()
        variance += fits.variance[fitting].sum(axis=1).mean()
        variance += miscount_variance(
            model.drops[model.places[fits.loglik.argmax()]], digitising.height_error
        )
    # Unresolved events are measured by the curve's level, which careful clicks give to about 0.002.
    drop = models[-1].interval.least_drop
    if models[0].interval.least_drop < _RESOLVED * digitising.height_error:
        variance += (max(scatter, min(digitising.height_error, 0.002)) / drop) ** 2
    return np.asarray(np.rint(extremes + np.array([-2, 2]) * np.sqrt(variance)))


def miscount_variance(drop: Floats, height_error: float) -> float:
    """The variance of a count from steps that noise hides or splits: about 1 in 100 of the barely resolved."""
    return float(0.1 * (np.minimum(height_error / drop, 1 / _RESOLVED) ** 2).sum())
