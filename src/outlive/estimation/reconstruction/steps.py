"""A curve's digitised points and numbers at risk, and the steps that rebuilt data should follow."""

from dataclasses import dataclass

import numpy as np

from outlive.arrays import Floats, Ints
from outlive.errors import OutliveError, listing
from outlive.io.digitised import FROM_TIME_ZERO, TimedValues

MOST_PATIENTS = 1_000_000
"""Far above any trial, so a larger number is a slip, and would fill the memory."""
NOISE = 0.015
"""A gap in survival that careful digitising would not leave."""
TIME_SLACK = 0.01
"""How far a digitised time may be out, as a share of the curve's length."""
_HEIGHT_OVER_TIME = 4
"""Swapping two points on one level is harmless, and leaving a step upside down is not, so height counts more."""


@dataclass(frozen=True)
class CurvePoints:
    """Points of a curve in order of time, the higher first where times tie, with survival as a proportion.

    `scatter` is the standard deviation of a click's height, as far as it showed before they were put in order.
    """

    time: Floats
    survival: Floats
    scatter: float = 0.0


@dataclass(frozen=True)
class RiskTable:
    """How many have a time at or beyond each of `time`, which starts at 0."""

    time: Floats
    number: Ints


def clean_points(given: TimedValues) -> tuple[CurvePoints, list[str]]:
    """The points of a survival curve, and notes on how they were read."""
    time, survival = given.time, given.value
    notes = []
    if len(time) < 2 or time.max() <= 0:
        raise OutliveError("The curve needs at least two points, reaching past time 0.")
    if survival.max() > 1.5:  # No click on a proportion is so far out, and no percentage starts so low.
        survival = survival / 100
        notes.append("Survival was read as percentages.")
    # A click just off an axis is out by less than a twentieth of its length.
    given.refuse(abs(survival - 0.5) > 0.55, "Survival is outside 0 to 1 (or 0 to 100%)")
    given.refuse(time < -0.05 * time.max(), "Time is well below 0")
    if time.min() < 0:
        # The axis is then slightly out, and a point just above 0 is no sign of so early an event.
        time = np.where(time < min(-time.min(), time.max() / 1000), 0, time)
        notes.append("Times slightly below 0 were moved to 0.")
    order = np.lexsort((-survival, time))
    points = CurvePoints(time[order], survival[order])
    earlier = np.searchsorted(points.time, points.time - TIME_SLACK * time.max())
    lowest = np.minimum.accumulate(np.append(np.inf, points.survival))[earlier]
    # A rise of 0.08 is five times the gap that careful digitising leaves.
    given.refuse(
        (points.survival > lowest + 0.08)[np.argsort(order)],
        "Survival is well above an earlier point",
        "Give one curve at a time, without stray points; for cumulative incidence, give 1 minus it.",
    )
    points = _with_corners_in_order(points)
    if (np.diff(points.survival) > 0).any():
        notes.append("Small rises in survival were averaged out.")
    if survival.max() < 0.75:  # Even a first step of tied events seldom takes a quarter of the patients.
        raise OutliveError(
            f"Survival is never above {survival.max():.3g}. Check that time is the first column and survival "
            "the second, and include the start of the curve."
        )
    return points, notes


def is_on_grid(time: Floats) -> bool:
    """Whether nearly all times are evenly spaced, to within a tenth, and too many to be so by chance."""
    gaps = np.diff(time, prepend=0)
    usual = np.median(gaps)
    return bool(len(gaps) >= 8 and np.mean(abs(gaps - usual) < usual / 10) >= 0.85)


def _with_corners_in_order(points: CurvePoints) -> CurvePoints:
    """The foot of a step is as often clicked just left of its top as just right. That is no rise.

    Among points that rise, the higher go earlier and the lower later, by no more than a click can be out.
    """
    from scipy.optimize import isotonic_regression

    if is_on_grid(points.time):  # A program chose these times, so they are in order.
        return points
    fit, share = isotonic_regression(points.survival, increasing=False), points.time / points.time[-1]
    # A run of points that all lie within a click of its middle may take any order.
    spans = (share[fit.blocks[1:] - 1] - share[fit.blocks[:-1]]).repeat(np.diff(fit.blocks))
    most = np.where(spans < 2 * TIME_SLACK, np.inf, TIME_SLACK)
    shift = np.clip(_HEIGHT_OVER_TIME * (points.survival - fit.x), -most, most)
    order = np.argsort(share - _HEIGHT_OVER_TIME * fit.x - shift, kind="stable")
    # A rise between points three pixels apart is the difference of two errors, with twice their variance.
    # One over NOISE is a step upside down.
    rises = np.diff(points.survival)[np.diff(share) > TIME_SLACK * 0.6]
    rises = rises[(rises > 0) & (rises < NOISE)]
    scatter = np.sqrt(np.mean(rises**2) / 2) if len(rises) else 0
    return CurvePoints(points.time, points.survival[order], float(scatter))


def clean_risk_table(given: TimedValues) -> RiskTable:
    """The numbers at risk in order of time."""
    time, number = given.time, given.value
    given.refuse((number < 0) | (number % 1 != 0), "The number at risk is not a count of patients")
    time, number = np.unique(np.column_stack([time, number]), axis=0).T
    if not len(time) or time[0] != 0 or number[0] == 0:
        raise OutliveError(FROM_TIME_ZERO)
    if (wrong := (np.diff(number) > 0)).any():
        times = listing(f"{t:g}" for t in time[1:][wrong])
        raise OutliveError(f"The number at risk rises, or is given twice, at time {times}. Check the table.")
    if number[0] > MOST_PATIENTS:
        raise OutliveError(f"{number[0]:,.0f} patients is over the limit of {MOST_PATIENTS:,} in an arm.")
    return RiskTable(time, number.astype(np.intp))


_TIED = 2.5
"""A fall of more events than this is no single step, even with some censoring before it."""
_SIGNIFICANT = 3.5
"""Standard errors by which the last fall must stand out. On a flat tail it is the largest of many, so 2 is few."""
_RISER = 0.005
"""How wide the upright of a step may be, as a share of the curve's length: two or three pixels."""
_MOST_STEPS = 2000
"""No figure shows more steps than this. Beyond it they are joined, which bounds time and memory."""
_TINY = 1e-9
"""Stands in for a survival or a length of 0, so that it can be divided by."""


@dataclass(frozen=True)
class Interval:
    """From one time in the risk table to the next; the last runs to the end of the curve.

    Survival is `level` before it. `curve` has a point wherever an event may lie. Each step that the points
    show has a `time` and a `height`, and is joined from so many falls (`parts`) that lay on one upright.
    """

    start: float
    end: float
    entering: int
    staying: int
    level: float
    curve: CurvePoints
    time: Floats
    height: Floats
    parts: Ints

    @property
    def leaving(self) -> int:
        return self.entering - self.staying

    @property
    def ends_at_zero(self) -> bool:
        return bool(self.curve.survival[-1] == 0)

    @property
    def most_events(self) -> int:
        """None fall where the curve is flat, and one patient stays to its end unless that is at 0."""
        return self.leaving - (self.staying == 0 and not self.ends_at_zero) if len(self.time) else 0

    @property
    def before(self) -> Floats:
        """Survival just before each step."""
        return np.asarray(self.level - (self.height.cumsum() - self.height)).clip(_TINY)

    @property
    def least_drop(self) -> float:
        """What one event takes off the curve at the start."""
        return self.level / self.entering

    @property
    def most_drop(self) -> float:
        """What one event takes off the curve at the end, or with one patient left."""
        last = self.height[-1] if self.ends_at_zero else self.curve.survival[-1] / max(self.staying, 1)
        return max(float(last), self.least_drop)


def find_steps(
    points: CurvePoints, risk: RiskTable, sampled: bool, to_zero: bool
) -> tuple[list[Interval], float]:
    """The intervals that someone enters, and the standard deviation of the points about their levels.

    With `to_zero`, the curve is known to end at 0.

    Points either mark the steps (their corners, or a trace of the line) or are sampled along the curve, which then
    falls somewhere between them.
    """
    time = np.append(0.0, points.time)
    survival, scatter = _levels(
        time, np.append(1.0, np.where(points.time > 0, points.survival, 1)), risk, points.scatter
    )
    if to_zero and survival[-1] < NOISE:
        survival[-1] = 0
    if not sampled:
        time = _on_their_side_of_table_times(_with_ties_at_table_times(time, survival, risk), survival, risk)
    time, survival = _until_all_have_left(time, survival, risk)
    if sampled:
        time, survival = _with_table_times(time, survival, risk)
    falls = -np.diff(survival)
    when, falls = ((time[:-1] + time[1:]) / 2 if sampled else time[1:])[falls > 0], falls[falls > 0]
    if sampled:
        time, survival = _with_steps_between(time, survival, risk.number[0])
    starts, entering = risk.time[risk.number > 0], risk.number[risk.number > 0]
    times = np.union1d(time, starts)
    survival = survival[np.searchsorted(time, times, side="right") - 1]
    firsts = np.union1d(
        _riser_tops(when, np.append(0, points.time)),
        np.searchsorted(when, starts[starts <= when.max(initial=-1)]),
    )
    parts = np.diff(firsts, append=len(when))
    when, falls = when[firsts], np.add.reduceat(falls, firsts)
    intervals = []
    limits, staying = np.append(starts[1:], np.inf), np.append(entering[1:], 0)
    for start, limit, n, stay in zip(starts, limits, entering, staying, strict=True):
        own, steps = (times >= start) & (times < limit), (when >= start) & (when < limit)
        level, curve = survival[times < start].min(initial=1), CurvePoints(times[own], survival[own])
        end = limit if stay else times[-1]
        intervals.append(
            Interval(start, end, int(n), int(stay), level, curve, when[steps], falls[steps], parts[steps])
        )
    return intervals, scatter


def is_sampled(points: CurvePoints, risk: RiskTable) -> bool:
    """Whether the points lie along the curve, on a grid or several events apart, and not on its steps."""
    gaps = np.diff(points.time, prepend=0)
    falls = -np.diff(np.minimum.accumulate(points.survival), prepend=1) * risk.number[0]
    steps = falls > 0.5
    beside = np.maximum(np.append(0, falls[:-1]), np.append(falls[1:], 0))
    between_flats = (falls > _TIED) & (beside < falls / 4)
    if falls[(gaps == 0) | between_flats].sum() >= falls.sum() / 2:
        return False
    if may_be_lower_corners(points, risk) and (
        _skips_visits(gaps[steps], falls[steps]) or _table_counts_ties(points, risk)
    ):
        return False
    return is_on_grid(points.time) or bool(steps.any() and np.median(falls[steps]) > _TIED)


def may_be_lower_corners(points: CurvePoints, risk: RiskTable) -> bool:
    """Whether the curve falls at every point before its tail, as it would at the foot of each step."""
    falls = -np.diff(points.survival[points.time > 0], prepend=1) * risk.number[0]
    # Noise on a flat tail may pass for a fall, so the last 1.5% of the descent is not looked at.
    descent = points.survival[points.time > 0] > points.survival.min() + NOISE
    return bool((falls[descent] > 0.25).all())


def _skips_visits(gaps: Floats, falls: Floats) -> bool:
    """Whether steps come at regular visits, with none at some. A grid would have a point there too.

    A grid that widens never narrows again, and one that lacks a point falls twice as far at the next.
    """
    if len(gaps) < 8 or (usual := np.median(gaps)) <= 0:
        return False
    visits = gaps / usual
    skipped = visits > 1.5
    regular = np.mean(abs(visits - np.rint(visits)) < 0.2) >= 0.85
    return bool(
        regular and (skipped[:-1] & ~skipped[1:]).any() and falls[skipped].min() < 1.25 * np.median(falls)
    )


def _table_counts_ties(points: CurvePoints, risk: RiskTable) -> bool:
    """Whether the numbers at risk include the events of a fall at the same time, which then happened at it.

    They do if too many are at risk for the fall to have come earlier, or if it is a whole number of them.
    """
    times, numbers = risk.time[risk.number > 0], risk.number[risk.number > 0]
    nearest = abs(points.time - times[:, None]).argmin(axis=1)
    at_point = (abs(points.time[nearest] - times) < TIME_SLACK * points.time[-1] / 2) & (times > 0)
    numbers, nearest = numbers[at_point], nearest[at_point]
    above, below = np.append(1, points.survival)[nearest], np.maximum(points.survival[nearest], _TINY)
    fall = above - below
    shortfall = numbers * np.maximum.accumulate(np.append(1 / risk.number[0], below / numbers))[:-1] - below
    if (shortfall > np.maximum(np.maximum(fall, NOISE), below / numbers) / 2).any():
        return True

    def evidence(events: Floats) -> float:
        """The log of the odds that they are whole to 0.07, as careful clicks are nine times in ten."""
        error = (events - np.rint(events))[events > 0.5] / 0.07
        return float(np.log(0.1 + 0.9 * np.exp(-(error**2) / 2) / (0.07 * np.sqrt(2 * np.pi))).sum())

    odds = evidence(numbers * fall / np.maximum(above, _TINY)) - max(evidence(numbers * fall / below), 0)
    return bool(odds > np.log(20))


def _levels(time: Floats, survival: Floats, risk: RiskTable, scatter: float) -> tuple[Floats, float]:
    """The level of each point, and the larger of `scatter` and that about them.

    A fall too small to be an event is no fall, and nor is a last one that noise could have made.
    """
    from scipy.optimize import isotonic_regression

    # A point between two others at the same time lies on an upright, and belongs to the level at its foot.
    # Two at one place are the corners of steps too close to part.
    upright = np.diff(time, prepend=-1) + np.diff(time, append=np.inf) == 0
    upright &= np.diff(survival, prepend=2) * np.diff(survival, append=-1) != 0
    survival = np.where(upright, survival[np.searchsorted(time, time, side="right") - 1], survival)
    falling = isotonic_regression(survival, increasing=False).x.clip(0, 1)
    falling[time == 0] = 1
    least = _least_step(time, falling, risk) / 2
    levels, sizes = [1.0], [0]
    for value, small in zip(falling.tolist(), least.tolist(), strict=True):
        if levels[-1] - value < small:
            sizes[-1] += 1
            levels[-1] += (value - levels[-1]) / sizes[-1] * (len(levels) > 1)
        else:
            levels.append(value)
            sizes.append(1)
    residuals = survival - np.repeat(levels, sizes)
    scatter = max(scatter, float(np.sqrt(residuals @ residuals / max(len(time) - len(levels), 1))))
    while len(levels) > 1:
        error = scatter * np.sqrt(1 / sizes[-2] + 1 / sizes[-1])
        if levels[-2] - levels[-1] >= min(_SIGNIFICANT * error, NOISE):
            break
        levels[-2:] = [float(np.average(levels[-2:], weights=sizes[-2:])) if len(levels) > 2 else 1.0]
        sizes[-2:] = [sum(sizes[-2:])]
    if falling[-1] < _on_axis(risk):
        levels[-1] = 0
    return np.repeat(levels, sizes), scatter


def _on_axis(risk: RiskTable) -> float:
    """Survival under half a patient, or within noise of 0 in a small arm, is a click on the axis."""
    return min(0.5 / int(risk.number[0]), NOISE)


def _least_step(time: Floats, survival: Floats, risk: RiskTable) -> Floats:
    """The least that one event can take off the curve at each point: S / n at an earlier time of the table.

    Both ends of a time's slack are taken on the side that makes the step smaller.
    """
    starts, numbers = risk.time[risk.number > 0] + TIME_SLACK * time[-1], risk.number[risk.number > 0]
    lowest = survival[np.minimum(np.searchsorted(time, starts), len(time) - 1)]
    least = np.maximum.accumulate(np.append(1 / numbers[0], lowest / numbers))
    return least[np.searchsorted(starts, time)]


def _with_ties_at_table_times(time: Floats, survival: Floats, risk: RiskTable) -> Floats:
    """Tied events clicked just before a time in the table happened at it and are among those at risk."""
    slack, falls = TIME_SLACK * time[-1], -np.diff(survival, prepend=1)
    for i in np.flatnonzero(risk.number[1:]) + 1:
        early = risk.time[i] - time
        near = (early > 0) & (early < slack) & (time > risk.time[i - 1])
        tallest, lead_up = falls[near].max(initial=0), falls[(early >= slack) & (early < 3 * slack)].sum()
        # A step four times the fall that leads up to it is a visit, and not a steep stretch.
        if tallest > 4 * lead_up and tallest * risk.number[i] > _TIED * survival[near].max():
            time = np.where(near, risk.time[i], time)
    return time


def _on_their_side_of_table_times(time: Floats, survival: Floats, risk: RiskTable) -> Floats:
    """Move a step across a time of the table, if it is within a click of it and its own side has no room.

    An interval has no room for more events than there are patients who leave it. Dynamic programming finds
    the first point after each time, at a cost of 1 for each event too many or for a move of the whole slack.
    """
    slack = TIME_SLACK * time[-1]
    times, numbers = risk.time[risk.number > 0], risk.number[risk.number > 0]
    falls = np.append(np.flatnonzero(np.diff(survival) < 0) + 1, len(time))
    edges = np.concatenate([[-np.inf], time[falls[:-1]], [np.inf]])
    paths, costs = np.zeros((1, 1), np.intp), np.zeros(1)
    before = np.ones(1)
    for start, entering, staying in zip(times[1:], numbers, numbers[1:], strict=False):
        moves = np.maximum(np.maximum(edges[:-1] - start, start - edges[1:]), 0) / slack
        moves += 1e-9 * (edges[:-1] == start)
        options = np.argsort(moves)[: min((moves < 1).sum(), 20)]
        level = survival[falls[options] - 1]
        excess = staying - entering * level[:, None] / np.maximum(before, 1e-12)
        total = (
            costs + np.where(excess > 0.5, excess, 0) + np.where(options[:, None] < paths[:, -1], np.inf, 0)
        )
        paths = np.column_stack([paths[total.argmin(axis=1)], options])
        costs, before = total.min(axis=1) + moves[options], level
    time = time.copy()
    for start, option in zip(times[1:], paths[costs.argmin(), 1:], strict=True):
        first = falls[option]
        time[first:] = np.maximum(time[first:], start)
        if option:
            last = falls[option - 1] + 1
            time[:last] = np.minimum(time[:last], start * (1 - 1e-6))
    return time


def _until_all_have_left(time: Floats, survival: Floats, risk: RiskTable) -> tuple[Floats, Floats]:
    """The curve, ending where it reaches 0 or the table empties, and no sooner than the table's last patient."""
    followed, emptied = risk.time[risk.number > 0][-1], risk.time[risk.number == 0].min(initial=np.inf)
    gone = survival < _on_axis(risk)
    end = min(max(time[gone].min(initial=time[-1]), followed), emptied * (1 - 1e-9))
    last = 0.0 if gone.any() else survival[-1]
    if gone.any() and time[gone][0] < followed:
        time, survival = np.append(time[~gone], end), np.append(survival[~gone], survival[~gone][-1])
    else:
        time, survival = time[~gone], survival[~gone]
    return np.append(np.minimum(time, end), end), np.append(survival, last)


def _riser_tops(falls: Floats, points: Floats) -> Ints:
    """Which falls begin a step, given their times and those of the points.

    A trace has several falls on one upright, far closer together than steps are. Clicks that leave flats
    of 2% of the curve bare are no trace, and there only falls at the same time, to a fifth of a pixel, join.
    """
    length = max(points[-1], _TINY)
    traced = np.interp(falls[1:], points[1:], _usual_gaps(points)) < 0.02 * length
    # A sixth of the usual gap joins about one in four of the steps that are truly apart, which costs little.
    widest = np.where(traced, np.minimum(_RISER * length, _usual_gaps(falls) / 6), _RISER * length / 10)
    tops = np.flatnonzero(np.append(True, np.diff(falls) > widest)[: len(falls)])
    return tops[:: len(tops) // _MOST_STEPS + 1]


def _usual_gaps(time: Floats) -> Floats:
    """The mean of the 15 gaps around each, weighted by length so that tiny ones do not count."""
    from scipy.ndimage import uniform_filter1d

    gaps = np.diff(time)
    return np.asarray(uniform_filter1d(gaps**2, 15) / np.maximum(uniform_filter1d(gaps, 15), 1e-300))


def _with_table_times(time: Floats, survival: Floats, risk: RiskTable) -> tuple[Floats, Floats]:
    """Add a point at each time of the table, such that survival falls no faster than the numbers at risk."""
    inside = (risk.number > 0) & (risk.time <= time[-1])
    times, numbers = risk.time[inside], risk.number[inside]
    places = np.maximum(np.searchsorted(time, times), 1)
    values = np.interp(times, time, survival)
    for i in reversed(range(len(times) - 1)):
        if (
            values[i + 1] > 2 * NOISE
        ):  # Nearer 0, a ratio is mostly noise, which would spread to all before it.
            values[i] = min(values[i], values[i + 1] * numbers[i] / numbers[i + 1])
    values = np.maximum.accumulate(values / numbers) * numbers
    values = values.clip(survival[places], survival[places - 1])
    return np.insert(time, places, times), np.minimum.accumulate(np.insert(survival, places, values))


def _with_steps_between(time: Floats, survival: Floats, patients: int) -> tuple[Floats, Floats]:
    """Straight lines between the points, as steps of at most half an event."""
    counts = np.maximum(np.ceil(-2 * patients * np.diff(survival)), 1).astype(np.intp)
    places, ends = np.append(0, counts.cumsum()), np.arange(counts.sum()) + 1
    times, values = np.interp(ends - 0.5, places, time), np.interp(ends, places, survival)
    return np.concatenate([[0], times, time[-1:]]), np.concatenate([[1], values, survival[-1:]])
