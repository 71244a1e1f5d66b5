"""States with their uncertainty: occupancy and time in each state, for one arm or as a difference between two."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self, TypeAlias, TypeVar

import numpy as np

from outlive.arrays import Floats
from outlive.curves.cohort import Cohort
from outlive.curves.correlation import Correlator
from outlive.curves.curve import CurveDraws
from outlive.curves.quantities import band
from outlive.data.stays import MOST_STATES
from outlive.data.transitions import DEAD
from outlive.errors import OutliveError, listing
from outlive.estimation.nonparametric.step_estimate import Band

Measure: TypeAlias = Callable[[Floats, bool], Floats]
"""Takes times, and whether to use the draws. The result is indexed by time, state and draw."""


class StateValues(ABC):
    """What has a number for each state, at the estimates and in each draw."""

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The states, in order."""

    @property
    @abstractmethod
    def joint(self) -> CurveDraws:
        """A curve that has the sources, the unit and the number of draws of the whole."""

    @abstractmethod
    def occupancy(self, times: Floats, drawn: bool) -> Floats:
        """The share in each state."""

    @abstractmethod
    def time_in_state(self, times: Floats, drawn: bool, discount_rate: float) -> Floats:
        """∫ occupancy × exp(-discount_rate × u) du from 0 to each time."""

    def predict(self, measure: Measure, times: Floats, level: float | None = 0.95) -> Band:
        """A measure with its percentile limits, one state after another."""
        joint = self.joint
        needed = (level is not None or joint.posterior) and joint.has_draws
        with np.errstate(all="ignore"):
            drawn = (lambda rows: measure(times[rows], True)) if needed else None
            width = joint.count * len(self.names)
            return band(measure(times, False)[..., 0], drawn, width, level, joint.posterior)

    def simulate(self, measure: Measure, times: Floats) -> Floats:
        """A measure in each draw."""
        if not self.joint.has_draws:
            raise OutliveError(" ".join(self.joint.notes))
        with np.errstate(all="ignore"):
            return measure(times, True)


class StateModel(StateValues):
    """One arm's states, made from some curves."""

    @property
    @abstractmethod
    def curves(self) -> Mapping[str, CurveDraws]:
        """The curves by name, in the order in which their fits are drawn."""

    @abstractmethod
    def with_curves(self, curves: Mapping[str, CurveDraws]) -> Self:
        """The same structure over other curves."""

    @abstractmethod
    def survival(self, states: Sequence[str]) -> CurveDraws:
        """The share who are still in some states, which nobody can enter from the others."""

    @cached_property
    @abstractmethod
    def bounds(self) -> list[CurveDraws]:
        """The nested curves that bound the living states, innermost first."""

    @abstractmethod
    def floor(self, cohort: Cohort) -> Self:
        """With a hazard of death that is never below the cohort's, in any state."""

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the states."""

    @cached_property
    def joint(self) -> CurveDraws:
        return reduce(lambda first, second: first.joined(second)[0], self.curves.values())


_Model = TypeVar("_Model", bound=StateModel)


def paired(arms: Sequence[_Model], correlator: Correlator | None = None) -> list[_Model]:
    """The arms with their draws paired: one fit's together, the same patients' correlated, and others independent."""
    curves = [dict(arm.curves) for arm in arms]
    most = max(map(len, curves))
    joint = next(iter(curves[0].values()))
    correlator = correlator or Correlator()
    for number, own in enumerate(curves):
        for curve in own.values():
            correlator.assign(curve, number)
    for place in range(most):
        for own in (own for own in curves if place < len(own)):
            name = list(own)[place]
            joint, own[name] = joint.joined(own[name])
            if most > 1:
                own[name] = correlator.curve(own[name])
    return [arm.with_curves(own) for arm, own in zip(arms, curves, strict=True)]


def labelled_notes(curves: Mapping[str, CurveDraws]) -> list[str]:
    """Each curve's notes, after its label unless they hold of them all."""
    notes = {label: curve.notes for label, curve in curves.items()}
    shared = {
        note for own in notes.values() for note in own if all(note in other for other in notes.values())
    }
    return list(
        dict.fromkeys(
            note if note in shared else f"{label}: {note}" for label, own in notes.items() for note in own
        )
    )


def is_death(name: str) -> bool:
    """Whether a state is named as death from any cause."""
    return name.strip().casefold() in (DEAD, "death", "died")


def check_names(names: Sequence[object]) -> None:
    """Refuse states that are too many, or that cannot be told apart."""
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise OutliveError(f"Name each state with text, not {listing(map(repr, names))}.")
    if len({str(name).strip().casefold() for name in names}) < len(names):
        raise OutliveError(f"Two of the states have the same name: {listing(names, MOST_STATES + 1)}.")
    if len(names) > MOST_STATES:
        raise OutliveError(f"The limit is {MOST_STATES} states, not {len(names)}.")


@dataclass(frozen=True, eq=False)
class StateDifference(StateValues):
    """The first arm's states less the second's, draw by draw."""

    first: StateModel
    second: StateModel

    @classmethod
    def of(cls, first: StateModel, second: StateModel) -> "StateDifference":
        """Refuse arms whose states differ."""
        if first.names != second.names:
            raise OutliveError(
                f"One arm has the states {listing(first.names)}, and the other {listing(second.names)}. Give both"
                " the same."
            )
        return cls(*paired([first, second]))

    @property
    def names(self) -> tuple[str, ...]:
        return self.first.names

    @cached_property
    def joint(self) -> CurveDraws:
        return self.first.joint.joined(self.second.joint)[0]

    def occupancy(self, times: Floats, drawn: bool) -> Floats:
        return self.first.occupancy(times, drawn) - self.second.occupancy(times, drawn)

    def time_in_state(self, times: Floats, drawn: bool, discount_rate: float) -> Floats:
        first, second = (arm.time_in_state(times, drawn, discount_rate) for arm in (self.first, self.second))
        return first - second
