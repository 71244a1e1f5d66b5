"""Partitioned survival: each state is the space between two nested curves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from outlive.arrays import Floats
from outlive.curves import quantities
from outlive.curves.cohort import Cohort
from outlive.curves.correlation import Correlator
from outlive.curves.curve import CurveDraws
from outlive.curves.quantities import Area, Quantity
from outlive.data.transitions import DEAD
from outlive.errors import OutliveError, listing
from outlive.states.states import StateModel, check_names, labelled_notes, paired

CORRELATED = "The endpoints' draws are correlated, as they describe the same patients."
_STEPS = "Their Kaplan–Meier steps are so only through the models, which leaves the limits between them somewhat wide."
_INDEPENDENT = (
    "Nothing shows that the curves of {} describe the same patients, so their draws are independent, and the limits"
    " of the state between them are likely to be too wide."
)


@dataclass(frozen=True, eq=False)
class Partition(StateModel):
    """`given` has the curve that bounds each state, innermost first. Each is capped by the next."""

    given: Mapping[str, CurveDraws]

    @classmethod
    def of(cls, curves: Mapping[str, CurveDraws]) -> "Partition":
        """With the curves' draws paired."""
        check_names([*curves, DEAD])
        return paired([cls(curves)])[0].in_order()

    def in_order(self) -> Self:
        """Refuse a fit that lies well above that of overall survival: the two have been swapped."""
        (outer, above), *others = self.curves.items()
        for inner, below in others:
            if all(
                each.draws.fit.data.observed for curve in (above, below) for each in curve.sources.values()
            ):
                times = min(above.follow_up, below.follow_up) * np.linspace(0.05, 1, 20)
                gaps = (
                    below.central.survival(times, None).estimate
                    - above.central.survival(times, None).estimate
                )
                if (
                    not (above.steps and not below.steps)
                    and (gaps[:10] >= 0).all()
                    and gaps[:10].mean() > 0.02
                ):
                    raise OutliveError(
                        f"The curve of {inner!r} lies above that of {outer!r}, which must be overall survival, for the"
                        " first half of follow-up. Check that they are not swapped: the innermost comes first."
                    )
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.given, DEAD)

    @property
    def curves(self) -> Mapping[str, CurveDraws]:
        return dict(reversed(list(self.given.items())))

    def with_curves(self, curves: Mapping[str, CurveDraws]) -> Self:
        return type(self)({name: curves[name] for name in self.given})

    @cached_property
    def bounds(self) -> list[CurveDraws]:
        """The curves, innermost first, each no higher than the next."""
        capped = [next(iter(self.curves.values()))]
        for (outer, _), (inner, curve) in pairwise(self.curves.items()):
            ceiling = "overall survival" if len(capped) == 1 else f"the {outer!r} curve"
            capped.append(curve.cap(capped[-1], f"{ceiling} on the {inner!r} curve"))
        return capped[::-1]

    def _between(self, quantity: Quantity, times: Floats, drawn: bool, whole: Floats) -> Floats:
        """The steps of a quantity from 0, through each curve's value, to `whole`."""
        values = [quantity(curve.draws if drawn else curve.estimate, times) for curve in self.bounds]
        # Rounding and quadrature must not leave a state below 0.
        nested = np.minimum(np.maximum.accumulate(np.stack(values, axis=1), axis=1), whole[:, None, None])
        return np.diff(nested, axis=1, prepend=0.0, append=whole[:, None, None] + np.zeros(nested.shape[2]))

    def occupancy(self, times: Floats, drawn: bool) -> Floats:
        return self._between(quantities.survival, times, drawn, np.ones(len(times)))

    def time_in_state(self, times: Floats, drawn: bool, discount_rate: float) -> Floats:
        whole = -np.expm1(-discount_rate * times) / discount_rate if discount_rate else times
        return self._between(Area(discount_rate), times, drawn, whole)

    def survival(self, states: Sequence[str]) -> CurveDraws:
        if set(states) != set(list(self.given)[: len(states)]):
            choices = (str(list(self.given)[:size]) for size in range(1, len(self.given) + 1))
            raise OutliveError(
                f"The share in {listing(states)} can rise, so is no survival curve. Use {listing(choices, last='or')},"
                " or see occupancy()."
            )
        return self.bounds[len(states) - 1]

    def floor(self, cohort: Cohort) -> Self:
        return type(self)({name: curve.floor(cohort) for name, curve in self.given.items()})

    def _correlation_notes(self) -> Iterator[str]:
        if not self.joint.has_draws or len(self.given) == 1:
            return
        correlator = Correlator()
        paired([self], correlator)
        apart = [
            f"{inner!r} and {outer!r}"
            for (inner, below), (outer, above) in pairwise(self.given.items())
            if not correlator.are_correlated(below, above)
        ]
        yield from map(_INDEPENDENT.format, apart)
        if not apart:
            spliced = sum(curve.estimate.has_steps for curve in self.given.values()) > 1
            yield f"{CORRELATED} {_STEPS}" if spliced else CORRELATED

    @cached_property
    def notes(self) -> tuple[str, ...]:
        labels = ["Overall survival", *(f"The {name!r} curve" for name in list(self.curves)[1:])]
        own = labelled_notes(dict(zip(labels, self.curves.values(), strict=True)))
        known = {note for curve in self.given.values() for note in curve.notes}
        caps = (note for curve in self.bounds for note in curve.notes if note not in known)
        return tuple(dict.fromkeys([*self._correlation_notes(), *own, *caps]))
