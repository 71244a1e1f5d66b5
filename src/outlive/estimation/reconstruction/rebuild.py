"""Patient-level times from a digitised Kaplan–Meier curve and its numbers at risk.

`steps.py` finds the curve's steps, and `step_events.py` the events in each. Here they get their times.

All who leave an interval have an event or are censored, so only their split is sought, and every number at
risk holds by construction. Events lie on the steps. Before each step, enough patients are censored for its
events to take its height off the curve.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from outlive.arrays import Bools, Floats, Ints
from outlive.data.sample import Outcome
from outlive.errors import OutliveError
from outlive.estimation.nonparametric.kaplan_meier import kaplan_meier
from outlive.estimation.nonparametric.step_estimate import StepEstimate
from outlive.estimation.reconstruction.step_events import KNOTS, StepEvents, count_events, miscount_variance
from outlive.estimation.reconstruction.steps import (
    NOISE,
    TIME_SLACK,
    CurvePoints,
    Interval,
    RiskTable,
    clean_points,
    clean_risk_table,
    find_steps,
    is_sampled,
    may_be_lower_corners,
)
from outlive.io.digitised import TimedValues

_WHOLE = 0.25
"""A resolved step this near to a whole number of events has that number, whatever the others' rounding."""


@dataclass(frozen=True)
class Departures:
    """An interval's event and censoring times, Kaplan–Meier at its end, and its squared gaps from the curve."""

    events: Floats
    censorings: Floats
    level: float
    misfit: float


def place(
    intervals: Sequence[Interval], steps: Sequence[StepEvents], counts: Sequence[int] | None = None
) -> list[Departures]:
    """Each interval's departures, with the events that its steps suggest unless `counts` gives them."""
    placed: list[Departures] = []
    for i, (interval, found) in enumerate(zip(intervals, steps, strict=True)):
        level = placed[-1].level if placed else 1.0
        events = _events(interval, found, level, None if counts is None else counts[i])
        placed.append(_departures(interval, found, level, events))
    return placed


def _events(interval: Interval, found: StepEvents, level: float, count: int | None) -> Floats:
    """Each step's events, not all whole, with a whole sum. The steps most in doubt make up the difference."""
    if not len(interval.time):
        return found.events
    whole = np.rint(found.events)
    counted = found.resolved & (abs(found.events - whole) < _WHOLE)
    events = np.where(counted, whole, found.events)
    if _drifts(interval, found, events, level):
        found = replace(found, events=interval.height / found.drop, height_error=np.inf)
        counted, events = found.resolved, found.events
    if count is None:
        count = int(
            np.clip(_count(interval, found, events, level), interval.ends_at_zero, interval.most_events)
        )
    # Counted steps change only if all are counted, and then the least sure first.
    doubt = (
        np.where(counted, 1e-3 * found.events_variance, events + found.events_variance) + 1e-9 * found.events
    )
    events = np.maximum(events + (count - events.sum()) * doubt / doubt.sum(), 0)
    if interval.ends_at_zero:
        events[-1] = max(events[-1], 1)
    return np.asarray(events * count / max(events.sum(), 1e-300))


def _drifts(interval: Interval, found: StepEvents, events: Floats, level: float) -> bool:
    """Whether these events would leave the curve by more than rounding and noise do, and so are miscounted."""
    drops = _drops(interval, found, events)
    gaps = level - interval.level + (interval.height - events * drops).cumsum()
    return bool((abs(gaps) > drops / 2 + 2 * found.height_error).any())


def _count(interval: Interval, found: StepEvents, events: Floats, level: float) -> int:
    """The interval's events: counted step by step and measured by the whole fall, each weighed by its precision."""
    drop, counted = found.drop.mean(), events.sum()
    # As in Guyot and others (2012), rounding in one interval is made good in the next.
    left_over = (level - interval.level) / drop
    if not found.resolved.all():
        return round(float(counted + left_over))
    ratio = interval.height / found.drop
    # A drop lies between those at the interval's ends, which are some four standard deviations apart.
    slack = np.minimum(np.sqrt(found.drop_variance), (interval.most_drop - interval.least_drop) / 4)
    # The last term is for the rounding that earlier intervals left in the level.
    measure_variance = (found.height_error / drop) ** 2 + (ratio @ (slack / found.drop)) ** 2 + 1 / 20
    count_variance = found.events_variance.sum() + miscount_variance(found.drop, found.height_error)
    trust = count_variance / (count_variance + measure_variance)
    return round(float(counted + trust * (ratio.sum() + left_over - counted)))


def _departures(interval: Interval, found: StepEvents, level: float, events: Floats) -> Departures:
    curve, count = interval.curve, round(events.sum())
    fallen = np.interp(
        interval.level - curve.survival, np.append(0, interval.height.cumsum()), np.append(0, events.cumsum())
    )
    so_far = np.floor(fallen + 0.5)  # An event comes as the curve passes half way down its drop.
    at_points = np.diff(so_far, prepend=0).astype(np.intp)
    times = curve.time.repeat(at_points)
    censorings = _censorings(interval, found, events, interval.leaving - count)
    if interval.ends_at_zero:
        censorings = np.minimum(censorings, max(times[-1] * (1 - 1e-9), interval.start))
    at_risk = interval.entering - (so_far - at_points) - np.searchsorted(censorings, curve.time)
    survival = level * np.cumprod(1 - at_points / np.maximum(at_risk, 1))
    return Departures(times, censorings, survival[-1], float(((survival - curve.survival) ** 2).sum()))


def _censorings(interval: Interval, found: StepEvents, events: Floats, count: int) -> Floats:
    """Evenly spread from step to step, and after the last step as the interval's pattern has them."""
    start, end = interval.start, interval.end
    at_risk = interval.before / _drops(interval, found, events)
    censored = np.append(0, interval.entering - (events.cumsum() - events) - at_risk)
    time, censored = np.append(start, interval.time), np.maximum.accumulate(censored).clip(max=count)
    knots = start + (end - start) * KNOTS
    done, later = np.interp(time[-1], knots, found.pattern), knots > time[-1]
    rest = (count - censored[-1]) * (found.pattern[later] - done) / max(1 - done, 1e-9)
    times = np.interp(
        np.arange(count) + 0.5,
        np.concatenate([censored, censored[-1] + rest, [count]]),
        np.concatenate([time, knots[later], [end]]),
    )
    hair = (end - start) * 1e-6  # Keeps them off the table's times, where rounding could move them across.
    if interval.staying:
        return np.asarray(times.clip(start + hair, end - hair))
    times[-1:] = times[-1:] if interval.ends_at_zero else end
    return np.asarray(np.maximum(times, start + hair))


def _drops(interval: Interval, found: StepEvents, events: Floats) -> Floats:
    """The drop at each step: its height for each event, as far as that is surer than the patterns' drop."""
    from scipy.optimize import isotonic_regression

    if not len(events):
        return events
    whole = np.diff(np.floor(events.cumsum() + 0.5), prepend=0)
    variance = found.drop_variance * whole**2
    trust = found.resolved * variance / (variance + found.height_error**2)
    drops = found.drop + trust * (interval.height / np.maximum(whole, 1) - found.drop)
    rising = isotonic_regression(drops, weights=whole + 1e-3).x
    return np.asarray(rising.clip(interval.least_drop, interval.most_drop))


_SPREAD = "The points do not mark each step, so events were spread between them."
_WIDE = 0.1
"""A range of totals wider than this share of the events moves a standard error by over 5%, and earns a note."""


@dataclass(frozen=True)
class RebuiltArm:
    """One arm's rebuilt rows in order of time, with what they were rebuilt from.

    `event_range` is the fewest and most events that fit the curve and the numbers at risk, or the total given.
    """

    time: Floats
    event: Bools
    points: CurvePoints
    risk: RiskTable
    curve: StepEstimate
    event_range: tuple[int, int]
    notes: tuple[str, ...] = ()

    @property
    def gaps(self) -> Floats:
        """How far each point lies above or below the rebuilt curve, whose steps include their edges."""
        return _gaps(self.points, self.curve, 0)

    @property
    def error(self) -> float:
        return float(abs(self.gaps).max())

    def at_risk(self, times: Floats) -> Ints:
        return len(self.time) - np.searchsorted(self.time, times)


def rebuild(survival: TimedValues, at_risk: TimedValues, events: int | None = None) -> RebuiltArm:
    """Rows whose Kaplan–Meier estimate follows the points, with exactly these numbers at risk and events."""
    (points, notes), risk = clean_points(survival), clean_risk_table(at_risk)
    _check_agreement(points, risk, events)
    # The points may mark the curve's steps or lie between them. The less likely reading is tried only if the
    # numbers at risk contradict the other.
    sampled, arms, refusals = is_sampled(points, risk), [], []
    for reading in (sampled, not sampled):
        try:
            arms.append(_rebuilt(points, risk, events, notes, reading))
        except OutliveError as refusal:
            refusals.append(refusal)
        if arms and _excess(arms[0], steps=0.5 if sampled else 2).max() <= NOISE:
            break
    if not arms:
        raise refusals[0]
    # The less likely reading must halve the error, as it has been tried on evidence that may be noise.
    return arms[-1] if arms[-1].error < arms[0].error / 2 else arms[0]


def _rebuilt(
    points: CurvePoints, risk: RiskTable, events: int | None, notes: list[str], sampled: bool
) -> RebuiltArm:
    intervals, scatter = find_steps(points, risk, sampled, to_zero=events == risk.number[0])
    steps, fitting = count_events(intervals, scatter, _runs_out(intervals, risk, sampled), events)
    placed = place(intervals, steps)
    time, event = _rows(placed if events is None else _with_total(intervals, steps, placed, int(events)))
    if events is None and sampled and len(risk.time) > 1 and may_be_lower_corners(points, risk):
        # Nothing shows that they are not, and tied events at the points would be fewer.
        tied, scatter = find_steps(points, risk, sampled=False, to_zero=False)
        fitting = min(fitting[0], count_events(tied, scatter, False, None)[1][0]), fitting[1]
    total = int(event.sum())
    fewest, most = max(fitting[0], 0), min(fitting[1], sum(interval.most_events for interval in intervals))
    event_range = (min(fewest, total), max(most, total)) if events is None else (total, total)
    curve = kaplan_meier(Outcome(time, np.where(event, time, np.inf)))
    arm = RebuiltArm(time, event, points, risk, curve, event_range)
    notes = [*notes, _SPREAD] if sampled else notes
    return replace(arm, notes=(*notes, *_assumptions(arm), *_check_fit(arm, events)))


def _check_agreement(points: CurvePoints, risk: RiskTable, events: int | None) -> None:
    if events is not None and not (isinstance(events, Real) and events in range(risk.number[0] + 1)):
        raise OutliveError(
            f"events must be a whole number from 0 to the {risk.number[0]} patients, not {events!r}."
        )
    end, followed = points.time[-1], risk.time[risk.number > 0][-1]
    alive = np.interp(risk.time[-1], points.time, points.survival)
    # Units of time differ by a factor of 4 or more. A table may stop that early, but not after losing a third.
    table_is_short = risk.time[-1] < end / 4 and risk.number[-1] < 0.7 * alive * risk.number[0]
    if table_is_short or followed > 4 * end:
        raise OutliveError(
            f"The curve ends at time {end:g} and the numbers at risk at {risk.time[-1]:g}. Give both in "
            "the same unit of time, and include the end of the curve."
        )


def _runs_out(intervals: Sequence[Interval], risk: RiskTable, sampled: bool) -> bool:
    """Whether the curve outlasts the table by more than its spacing, and ends for want of follow-up."""
    last = intervals[-1]
    return last.end - last.start > np.diff(risk.time).max(initial=0) and not (sampled and last.ends_at_zero)


def _rows(placed: Sequence[Departures]) -> tuple[Floats, Bools]:
    events = np.concatenate([part.events for part in placed])
    time = np.concatenate([events, *(part.censorings for part in placed)])
    order = np.argsort(time, kind="stable")
    return time[order], order < len(events)


def _with_total(
    intervals: Sequence[Interval], steps: Sequence[StepEvents], placed: list[Departures], total: int
) -> list[Departures]:
    """Make up what the timing of censoring left of the total, by the changes that fit the curve best."""
    nearest = sum(len(part.events) for part in placed)
    while short := total - sum(len(part.events) for part in placed):
        change = int(np.sign(short)) * max(abs(short) // 8, 1)
        options = [place(intervals, steps, counts) for counts in _moves(intervals, placed, change)]
        # Forcing a few events is rounding. More than a fifth of them is another curve's total.
        if not options or abs(short) > max(5, total / 5):
            raise OutliveError(
                f"This curve and these numbers at risk imply about {nearest} events, "
                f"and cannot give {total}. Check that the total is for this arm and endpoint, and that the "
                "curve is complete."
            )
        placed = min(options, key=lambda option: sum(part.misfit for part in option))
    return placed


def _moves(intervals: Sequence[Interval], placed: Sequence[Departures], step: int) -> Iterator[list[int]]:
    """The events in each interval after adding `step` to one that can take it."""
    counts = [len(part.events) for part in placed]
    for i, interval in enumerate(intervals):
        if interval.ends_at_zero <= counts[i] + step <= interval.most_events:
            yield [*counts[:i], counts[i] + step, *counts[i + 1 :]]


def _assumptions(arm: RebuiltArm) -> list[str]:
    """What had to be assumed about censoring, where it matters."""
    (fewest, most), events, notes = arm.event_range, int(arm.event.sum()), []
    if most - fewest > max(_WIDE * events, 2):
        notes.append(
            f"Any total from {fewest} to {most} events fits the curve and the numbers at risk. The data hold "
            f"{events}, the most likely. Give the total if it is published, or else try each end as the total."
        )
    if len(arm.risk.time) == 1:
        notes.append("With only the starting number, censoring is inferred from the steps or else assumed.")
    return notes


def _gaps(points: CurvePoints, curve: StepEstimate, slack: float) -> Floats:
    steps = np.append(1.0, curve.values)
    highest = steps[np.searchsorted(curve.times, points.time - slack)]
    lowest = steps[np.searchsorted(curve.times, points.time + slack, side="right")]
    return np.asarray(points.survival - points.survival.clip(lowest, highest))


def _excess(arm: RebuiltArm, steps: float) -> Floats:
    """How far each point lies from the rebuilt curve, beyond the size of so many steps."""
    gaps = abs(_gaps(arm.points, arm.curve, TIME_SLACK * arm.points.time[-1]))
    return np.asarray(gaps - steps * arm.points.survival / np.maximum(arm.at_risk(arm.points.time), 0.5))


def _check_fit(arm: RebuiltArm, events: int | None) -> list[str]:
    """Note a gap that neither digitising nor the size of a step or two explains, and refuse a large one."""
    gaps, excess = _excess(arm, steps=0), _excess(arm, steps=2)
    worst = excess.argmax()
    detail = (
        f"at time {arm.points.time[worst]:g} the gap is {gaps[worst]:.2f}. Check that the numbers at risk"
        f"{'' if events is None else ' and events'} are for the same arm and endpoint, and unit of time."
    )
    if excess[worst] > 4 * NOISE:
        raise OutliveError(f"No data with these numbers at risk follow the curve: {detail}")
    return [f"The data follow the curve only roughly: {detail}"] if excess[worst] > NOISE else []
