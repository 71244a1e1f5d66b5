"""Patient-level times from a digitised Kaplan–Meier curve and its numbers at risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from outlive.arrays import Bools, Floats, Ints
from outlive.data.sample import Outcome
from outlive.errors import OutliveError
from outlive.estimation.kaplan_meier import kaplan_meier
from outlive.estimation.reconstruct_input import (
    TIME_SLACK,
    Points,
    RiskTable,
    Tabular,
    clean_points,
    clean_risk_table,
)
from outlive.estimation.reconstruct_intervals import Departures, Interval, place, split
from outlive.estimation.step_estimate import StepEstimate


@dataclass(frozen=True)
class RebuiltArm:
    """One arm's rebuilt rows in order of time, with what they were rebuilt from."""

    time: Floats
    event: Bools
    points: Points
    risk: RiskTable
    curve: StepEstimate
    notes: tuple[str, ...]

    @property
    def gaps(self) -> Floats:
        """How far each point lies above or below the rebuilt curve, whose steps include their edges."""
        return _gaps(self.points, self.curve, 0)

    def at_risk(self, times: Floats) -> Ints:
        return len(self.time) - np.searchsorted(self.time, times)


def rebuild(table: Tabular, at_risk: Tabular, events: int | None = None) -> RebuiltArm:
    """Rows whose Kaplan–Meier estimate follows the points, with exactly these numbers at risk and events.

    >>> arm = rebuild([(0, 1), (1, 0.75), (2, 0.5), (3, 0.5)], 4)
    >>> arm.time, arm.event
    (array([1., 2., 3., 3.]), array([ True,  True, False, False]))
    """
    (points, notes), risk = clean_points(table), clean_risk_table(at_risk)
    _check_agreement(points, risk, events)
    target, reaches_zero = _target(points, risk, notes)
    intervals = split(target, risk)
    placed = place(intervals) if events is None else _with_total(intervals, int(events), reaches_zero)
    time, event = _rows(placed, reaches_zero)
    curve = kaplan_meier(Outcome(time, np.where(event, time, np.inf)))
    notes += _assumptions(risk, events, time[event])
    arm = RebuiltArm(time, event, points, risk, curve, tuple(notes))
    _check_fit(arm, events)
    return arm


def _check_agreement(points: Points, risk: RiskTable, events: int | None) -> None:
    if events is not None and not (isinstance(events, Real) and events in range(risk.number[0] + 1)):
        raise OutliveError(
            f"events must be a whole number from 0 to the {risk.number[0]} patients, not {events!r}."
        )
    end, followed = points.time[-1], risk.time[risk.number > 0][-1]
    alive = np.interp(risk.time[-1], points.time, points.survival)
    table_is_short = risk.time[-1] < end / 4 and risk.number[-1] < 0.7 * alive * risk.number[0]
    if table_is_short or followed > 4 * end:
        raise OutliveError(
            f"The curve ends at time {end:g} and the numbers at risk at {risk.time[-1]:g}. Give both in "
            "the same unit of time, and include the end of the curve."
        )


def _target(points: Points, risk: RiskTable, notes: list[str]) -> tuple[Points, bool]:
    """The falling curve nearest to the points, ending where the last patient leaves; and if it falls to 0.

    The last fall to 0 is left out of it: it says only that all who remain have the event.
    """
    from scipy.optimize import isotonic_regression

    survival = isotonic_regression(points.survival, increasing=False).x.clip(0, 1)
    if (np.diff(points.survival) > 0).any():
        notes.append("Small rises in survival were averaged out.")
    time, survival = np.append(0.0, points.time), np.append(1.0, np.where(points.time > 0, survival, 1))
    followed, emptied = risk.time[risk.number > 0][-1], risk.time[risk.number == 0].min(initial=np.inf)
    falls = -np.diff(survival) * risk.number[0]
    if _is_sampled(time, falls):
        time, survival = _with_steps_between(time, survival, falls)
        notes.append("The points do not mark each step, so events were spread between them.")
    gone = (survival < 0.5 / risk.number[0]) & (survival < 0.01) & (time >= followed)
    end = min(max(time[gone].min(initial=time[-1]), followed), emptied * (1 - 1e-6))
    time, survival = np.minimum(time, end), np.minimum.accumulate(np.where(gone, 1, survival))
    times = np.unique(np.concatenate([time, risk.time[risk.time <= followed], [end]]))
    return Points(times, survival[np.searchsorted(time, times, side="right") - 1]), bool(gone.any())


def _is_sampled(time: Floats, falls: Floats) -> bool:
    """Whether the points lie along the curve, on a grid or several events apart, and not on its steps."""
    gaps = np.diff(time)
    usual = np.median(gaps)
    on_grid = len(gaps) >= 20 and np.mean(abs(gaps - usual) < usual / 10) > 0.9
    steps = falls > 0.5
    return bool(on_grid or (gaps[steps].any() and np.median(falls[steps]) > 2.5))


def _with_steps_between(time: Floats, survival: Floats, falls: Floats) -> tuple[Floats, Floats]:
    """Straight lines between the points, as steps of at most half an event."""
    counts = np.maximum(np.ceil(2 * falls), 1).astype(np.intp)
    widths = np.repeat(1 / counts, counts)
    ends, places = np.cumsum(widths), np.arange(len(time))
    times, values = np.interp(ends - widths / 2, places, time), np.interp(ends, places, survival)
    return np.concatenate([[0], times, time[-1:]]), np.concatenate([[1], values, survival[-1:]])


def _rows(placed: Sequence[Departures], reaches_zero: bool) -> tuple[Floats, Bools]:
    events = np.concatenate([part.events for part in placed])
    time = np.concatenate([events, *(part.censorings for part in placed)])
    event = (np.arange(len(time)) < len(events)) | (reaches_zero & (time == time.max()))
    order = np.argsort(time, kind="stable")
    return time[order], event[order]


def _with_total(intervals: Sequence[Interval], total: int, reaches_zero: bool) -> list[Departures]:
    """Meet the total by the timing of censoring, which leaves the curve alone, and then event by event."""

    def shortfall(placed: Sequence[Departures]) -> int:
        return total - int(_rows(placed, reaches_zero)[1].sum())

    def misfit(placed: Sequence[Departures]) -> float:
        return sum(
            ((p.survival - i.curve.survival) ** 2).sum() for p, i in zip(placed, intervals, strict=True)
        )

    low, high, tried = -1.0, 1.0, {}
    for _ in range(20):
        lean = (low + high) / 2
        tried[lean] = place(intervals, lean)
        if not (short := shortfall(tried[lean])):
            return tried[lean]
        low, high = (lean, high) if short > 0 else (low, lean)
    lean = min(tried, key=lambda lean: abs(shortfall(tried[lean])))
    placed = tried[lean]
    while (short := shortfall(placed)) and abs(short) <= max(5, total / 10):
        step = int(np.sign(short)) * max(abs(short) // 8, 1)
        counts = [len(part.events) for part in placed]
        options = [
            place(intervals, lean, [*counts[:i], counts[i] + step, *counts[i + 1 :]])
            for i, interval in enumerate(intervals)
            if 0 <= counts[i] + step <= interval.leaving - (interval.staying == 0)
            and interval.curve.time[-1] > 0
        ]
        if not (options := [option for option in options if abs(shortfall(option)) < abs(short)]):
            break
        placed = min(options, key=misfit)
    if short:
        raise OutliveError(
            f"This curve and these numbers at risk imply about {total - shortfall(tried[0.0])} events, "
            f"and cannot give {total}. Check that the total is for this arm and endpoint, and that the "
            "curve is complete."
        )
    return placed


def _assumptions(risk: RiskTable, events: int | None, event_times: Floats) -> list[str]:
    """What had to be assumed about censoring, where it matters."""
    if len(risk.time) == 1:
        return [
            "With only the starting number, nobody is censored until the curve ends, so the data may hold "
            "too many events and overstate precision. Give the numbers at risk or the total events."
            if events is None
            else "With only the starting number, the timing of censoring is assumed."
        ]
    if events is None and (late := (event_times > risk.time[-1]).sum()) > len(event_times) / 10:
        return [
            f"{late} events come after the last number at risk, where censoring is assumed to keep its "
            "earlier rate. Give the total events if it is published."
        ]
    return []


def _gaps(points: Points, curve: StepEstimate, slack: float) -> Floats:
    steps = np.append(1.0, curve.values)
    highest = steps[np.searchsorted(curve.times, points.time - slack)]
    lowest = steps[np.searchsorted(curve.times, points.time + slack, side="right")]
    return np.asarray(points.survival - points.survival.clip(lowest, highest))


def _check_fit(arm: RebuiltArm, events: int | None) -> None:
    """Refuse a gap that neither digitising nor the size of one step explains."""
    gaps = abs(_gaps(arm.points, arm.curve, TIME_SLACK * arm.points.time[-1]))
    excess = gaps - arm.points.survival / np.maximum(arm.at_risk(arm.points.time), 0.5)
    if excess[worst := excess.argmax()] > 0.06:
        raise OutliveError(
            f"No data with these numbers at risk{'' if events is None else ' and events'} follow the curve: "
            f"at time {arm.points.time[worst]:g} the nearest is {gaps[worst]:.2f} away. Check that they are "
            "for the same arm and endpoint, in the same unit of time."
        )
