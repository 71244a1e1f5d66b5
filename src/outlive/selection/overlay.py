"""A candidate's curve, made to estimate the same thing as an arm's Kaplan–Meier curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from outlive.arrays import Floats, as_vector
from outlive.curves.curve import Curve
from outlive.curves.draws import covariate_rows
from outlive.curves.fitted import fitted_curve, own_cohort, standardised_curve
from outlive.data.sample import Sample
from outlive.selection.arms import Arm, estimate_of
from outlive.selection.ranking import Candidate

_MOST_PEOPLE = 2000


def is_averaged(people: Sample) -> bool:
    """Whether subjects have curves of their own, from their covariates or a life table."""
    return own_cohort(people) is not None or bool(np.ptp(covariate_rows(people), axis=0).any())


def arm_curve(arm: Arm, candidate: Candidate) -> Curve:
    """The mean of the curves of the arm's own rows, with their expected mortality if there is a life table.

    Past 2,000 rows, an even selection in order of their covariates stands in for them.
    """
    estimate, people = estimate_of(candidate), arm.sample_of(candidate)
    if not is_averaged(people):
        return fitted_curve(estimate, people.take(slice(1)))
    rows, cohort, weights = covariate_rows(people), own_cohort(people), people.outcome.weight
    if len(people) > _MOST_PEOPLE:
        order = np.lexsort([*([] if cohort is None else [cohort.ages, cohort.sexes]), *rows.T])
        running = np.arange(1.0, len(order) + 1) if weights is None else weights[order].cumsum()
        places = running.searchsorted(running[-1] * (np.arange(_MOST_PEOPLE) + 0.5) / _MOST_PEOPLE)
        people, weights = people.take(order[places]), None
    return standardised_curve(estimate, people, weights, own_cohort(people))


def profile_curve(arm: Arm, candidate: Candidate) -> Curve:
    """The curve at the arm's profile, where continuous covariates are at their mean in the whole group."""
    return fitted_curve(estimate_of(candidate), arm.profile_of(candidate))


@dataclass(frozen=True, eq=False)
class Overlay:
    """Point estimates to set beside an arm's empirical curve.

    Like that curve, they are given survival to the earliest entry, and an event by the latest truncation.
    """

    arm: Arm
    candidate: Candidate

    @cached_property
    def curve(self) -> Curve:
        """`arm_curve`, given survival to the earliest entry."""
        curve, start = arm_curve(self.arm, self.candidate), self.arm.start
        return curve.given(start) if start and np.isfinite(curve.cumhaz(start, None).estimate[0]) else curve

    @cached_property
    def _unseen(self) -> float:
        """The share whose event comes too late for any row to have been sampled."""
        stop = self.arm.stop
        return float(self.curve.survival(stop, None).estimate[0]) if stop < np.inf else 0.0

    def _rescaled(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.maximum(values, 0.0) / (1 - self._unseen)

    def survival(self, times: ArrayLike) -> Floats:
        """S(t)."""
        return self._rescaled(self.curve.survival(times, None).estimate - self._unseen)

    def hazard(self, times: ArrayLike) -> Floats:
        """h(t)."""
        hazard = self.curve.hazard(times, None).estimate
        if not self._unseen:
            return hazard
        alive = self.curve.survival(times, None).estimate
        return hazard * alive / np.where(alive > self._unseen, alive - self._unseen, np.nan)

    def rmst(self, times: ArrayLike) -> Floats:
        """The area under S from 0 to each time."""
        ends = np.minimum(as_vector(times), self.arm.stop)
        return self._rescaled(self.curve.rmst(ends, None).estimate - (self._unseen and self._unseen * ends))

    @property
    def median(self) -> float:
        """Infinite if survival never falls to one half."""
        return float(self.curve.quantile((1 - self._unseen) / 2, None).estimate[0])

    @property
    def mean(self) -> float:
        """Infinite where the parameters say so."""
        return float(self.rmst(np.inf)[0])


def overlay_notes(arms: Sequence[Arm]) -> list[str]:
    """How the models' curves were made comparable with the empirical ones, and where they cannot be."""
    samples = [arm.sample_of(each) for arm in arms for each in arm.candidates[:1]] + [a.sample for a in arms]
    backgrounds = [sample.background for sample in samples if sample.background is not None]
    applies = {
        "Each model's curve is the mean over the arm's own covariates.": any(
            np.ptp(covariate_rows(sample), axis=0).any() for sample in samples
        ),
        "With late entry, curves describe those who survive to the arm's earliest entry.": any(
            a.start for a in arms
        ),
        "With right truncation, curves describe only those who fail by the latest truncation time.": any(
            arm.stop < np.inf for arm in arms
        ),
        "The models' curves are all-cause: they include the life table's mortality.": any(
            each.mortality is not None for each in backgrounds
        ),
        "The models' curves are relative survival, which lies above the observed all-cause survival. Give"
        " a life table as the background to compare the two.": any(
            each.mortality is None for each in backgrounds
        ),
    }
    emptied = (f"{arm.label}: " * (len(arms) > 1) + note for arm in arms for note in arm.emptied)
    return [*(note for note, holds in applies.items() if holds), *emptied]
