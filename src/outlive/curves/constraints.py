"""What stays true of a curve whatever is chained after it, and where an adjustment has changed survival."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from outlive.arrays import Floats
from outlive.curves.adjusted import Capped, MaxHazard, Spliced
from outlive.curves.hazards import Hazards, ZeroHazard

_VISIBLE = 5e-4
"""A change in survival that is smaller than this would not show in a table."""


class WithDraws(NamedTuple):
    """A curve's estimate and its draws."""

    estimate: Hazards
    draws: Hazards

    def each(self, change: Callable[[Hazards], Hazards]) -> "WithDraws":
        """After one change to both."""
        return WithDraws(change(self.estimate), change(self.draws))

    def joined(self, other: "WithDraws", join: Callable[[Hazards, Hazards], Hazards]) -> "WithDraws":
        """Joined to another's: estimate to estimate, and draw to draw."""
        return WithDraws(join(self.estimate, other.estimate), join(self.draws, other.draws))


@dataclass(frozen=True, eq=False)
class Constraints:
    """From each time in `cures` the hazard is the one given. Survival is below the `caps`, the hazard above the
    `floors`, and the `landmark` has been reached. Where they conflict, the later in that list holds.
    """

    cures: Mapping[float, WithDraws] = field(default_factory=dict)
    caps: tuple[WithDraws, ...] = ()
    floors: Mapping[object, Hazards] = field(default_factory=dict)
    landmark: float = 0.0

    def imposed(self, curve: WithDraws) -> WithDraws:
        """The curve, changed no more than they need."""
        for time in sorted(self.cures):
            curve = curve.joined(self.cures[time], partial(Spliced, time=time))
        for ceiling in self.caps:
            curve = curve.joined(ceiling, Capped)
        for floor in self.floors.values():
            curve = curve.joined(WithDraws(floor, floor), MaxHazard)
            # Steps have no hazard to floor. Once scaled, they are kept below the population's survival instead.
            if curve.estimate.has_scaled_steps:
                expected = Spliced(ZeroHazard(), floor, self.landmark)
                curve = curve.joined(WithDraws(expected, expected), Capped)
        return curve.each(partial(Spliced, ZeroHazard(), time=self.landmark)) if self.landmark else curve

    def each(self, change: Callable[[WithDraws], WithDraws]) -> "Constraints":
        """After one change to the hazards of every cure and cap."""
        cures = {time: change(hazards) for time, hazards in self.cures.items()}
        return replace(self, cures=cures, caps=tuple(map(change, self.caps)))


@dataclass(frozen=True, eq=False)
class Excess:
    """Where one curve's survival may lie above another's. `words` takes the time at which it first does."""

    upper: WithDraws
    lower: WithDraws
    words: str

    def note(self, with_draws: bool) -> str | None:
        """A sentence if the estimate does or, `with_draws`, if more than one draw in 20 does."""
        times = self.upper.estimate.scale * np.geomspace(1e-3, 20, 400)
        gaps = self._gaps(self.upper.estimate, self.lower.estimate, times)[:, 0]
        share = (
            float((self._gaps(self.upper.draws, self.lower.draws, times[::8]) > _VISIBLE).any(axis=0).mean())
            if with_draws
            else 0.0
        )
        if (gaps > _VISIBLE).any():
            first = times[np.flatnonzero(~(gaps[: np.argmax(gaps > _VISIBLE)] > 0)).max(initial=-1) + 1]
            start = "the start" if first == times[0] else f"about time {float(f'{first:.2g}'):g}"
            drawn = f", and in {share:.0%} of the draws" if with_draws else ""
            return f"{self.words} from {start}, by up to {np.nanmax(gaps):.2g} in survival{drawn}."
        return (
            f"{self.words} in {share:.0%} of the draws, although not in the estimate."
            if share > 0.05
            else None
        )

    @staticmethod
    def _gaps(upper: Hazards, lower: Hazards, times: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.exp(-upper.cumhaz(times[:, None])) - np.exp(-lower.cumhaz(times[:, None]))
