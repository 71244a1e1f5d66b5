"""Patient-level times from a digitised Kaplan–Meier curve and its numbers at risk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from outlive.arrays import Bools, Floats, Ints
from outlive.data.sample import Outcome
from outlive.errors import OutliveError
from outlive.estimation.kaplan_meier import kaplan_meier
from outlive.estimation.reconstruction.intervals import Departures, Interval, place, split
from outlive.estimation.reconstruction.published import (
    NOISE,
    TIME_SLACK,
    Points,
    RiskTable,
    Tabular,
    clean_points,
    clean_risk_table,
)
from outlive.estimation.reconstruction.target import is_sampled, target_curve
from outlive.estimation.step_estimate import StepEstimate

_SPREAD = "The points do not mark each step, so events were spread between them."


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

    @property
    def error(self) -> float:
        return float(abs(self.gaps).max())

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
    # The points may mark the curve's steps or lie between them. The less likely reading is tried only if the
    # numbers at risk contradict the other.
    sampled, arms, refusals = is_sampled(points, risk), [], []
    for spread in (sampled, not sampled):
        try:
            arms.append(_rebuilt(points, risk, events, notes, spread))
        except OutliveError as refusal:
            refusals.append(refusal)
        if arms and _excess(arms[0], steps=0.5 if sampled else 2).max() <= NOISE:
            break
    if not arms:
        raise refusals[0]
    return arms[-1] if arms[-1].error < arms[0].error / 2 else arms[0]


def _rebuilt(
    points: Points, risk: RiskTable, events: int | None, notes: list[str], spread: bool
) -> RebuiltArm:
    target, last_fall = target_curve(points, risk, spread, to_zero=events == risk.number[0])
    intervals = split(target, risk)
    if events is None:
        # Straight lines between points say nothing about the size of a step, and so about censoring.
        placed = place(intervals, adapt=len(risk.time) > 1 and not spread)
    else:
        placed = _with_total(intervals, int(events), last_fall)
    time, event = _rows(placed, last_fall)
    curve = kaplan_meier(Outcome(time, np.where(event, time, np.inf)))
    notes = [*notes, *[_SPREAD] * spread, *_assumptions(risk, events, time[event])]
    arm = RebuiltArm(time, event, points, risk, curve, tuple(notes))
    return replace(arm, notes=(*notes, *_check_fit(arm, events)))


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


def _rows(placed: Sequence[Departures], last_fall: float | None) -> tuple[Floats, Bools]:
    events = np.concatenate([part.events for part in placed])
    time = np.concatenate([events, *(part.censorings for part in placed)])
    event = np.arange(len(time)) < len(events)
    if last_fall is not None:
        last = time == time.max()
        time[last], event[last] = np.linspace(last_fall, time.max(), last.sum() + 1)[1:], True
    order = np.argsort(time, kind="stable")
    return time[order], event[order]


def _with_total(intervals: Sequence[Interval], total: int, last_fall: float | None) -> list[Departures]:
    """Meet the total by the timing of censoring, which leaves the curve alone, and then event by event."""

    def shortfall(placed: Sequence[Departures]) -> int:
        return total - int(_rows(placed, last_fall)[1].sum())

    low, high, tried = -1.0, 1.0, {}
    for _ in range(20):
        lean = (low + high) / 2
        tried[lean] = place(intervals, lean)
        if not (short := shortfall(tried[lean])):
            break
        low, high = (lean, high) if short > 0 else (low, lean)
    lean = min(tried, key=lambda lean: abs(shortfall(tried[lean])))
    placed = tried[lean]
    while short := shortfall(placed):
        step = int(np.sign(short)) * max(abs(short) // 8, 1)
        options = [place(intervals, lean, counts) for counts in _moves(intervals, placed, step)]
        options = [option for option in options if abs(shortfall(option)) < abs(short)]
        if not options or abs(short) > max(5, total / 5):
            raise OutliveError(
                f"This curve and these numbers at risk imply about {total - shortfall(tried[0.0])} events, "
                f"and cannot give {total}. Check that the total is for this arm and endpoint, and that the "
                "curve is complete."
            )
        placed = min(options, key=lambda option: sum(part.misfit for part in option))
    adapted = place(intervals, lean, [len(part.events) for part in placed], adapt=True)
    return placed if shortfall(adapted) else adapted


def _moves(intervals: Sequence[Interval], placed: Sequence[Departures], step: int) -> Iterator[list[int]]:
    """The events in each interval after adding `step` to one that can take it."""
    counts = [len(part.events) for part in placed]
    for i, interval in enumerate(intervals):
        if 0 <= counts[i] + step <= interval.most_events:
            yield [*counts[:i], counts[i] + step, *counts[i + 1 :]]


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
            f"{late} events come after the last number at risk, where the timing of censoring is assumed. "
            "Give the total events if it is published."
        ]
    return []


def _gaps(points: Points, curve: StepEstimate, slack: float) -> Floats:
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
