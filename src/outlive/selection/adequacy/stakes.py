"""How far the choice of model moves the answer."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import NamedTuple

from outlive.selection.arms import Arm
from outlive.selection.overlay import Overlay, is_averaged


class Extremes(NamedTuple):
    """The least and greatest of the models' values, and the models that give them."""

    least: float
    most: float
    lowest: str
    highest: str

    @classmethod
    def of(cls, values: Mapping[str, float]) -> "Extremes":
        """From each model's value."""
        lowest, highest = (pick(values, key=values.__getitem__) for pick in (min, max))
        return cls(values[lowest], values[highest], lowest, highest)


def restricted_means(overlays: Sequence[Overlay], horizon: float) -> dict[str, float]:
    """Each ranked model's restricted mean in one arm."""
    means = {each.candidate.model: float(each.rmst(horizon)[0]) for each in overlays if each.candidate.ranked}
    return {model: mean for model, mean in means.items() if isfinite(mean)}


def alike(arm: Arm, other: Arm) -> bool:
    """Whether two arms' curves differ by the arm alone, and not also by who is in them."""
    return (arm.start, arm.stop) == (other.start, other.stop) and not any(
        is_averaged(side.sample_of(each)) for side in (arm, other) for each in side.candidates
    )


def gains(own: Mapping[str, float], reference: Mapping[str, float]) -> dict[str, float]:
    """One arm's values less another's, with the same model in both.

    >>> Extremes.of(gains({"a": 5, "b": 9, "c": 1}, {"a": 4, "b": 6}))
    Extremes(least=1, most=3, lowest='a', highest='b')
    """
    return {model: value - reference[model] for model, value in own.items() if model in reference}
