"""Accelerated failure time families: log T = μ + σw."""

from collections.abc import Collection, Iterable, Sequence
from math import log

import numpy as np

from outlive.families.family import Blocks, Chart, Limit, Start, Times
from outlive.families.functions import exp
from outlive.families.jet import Jet, Values
from outlive.families.landmarks import Landmarks
from outlive.families.line import Line
from outlive.families.transformed import SHARP, Transformed


class LocationScale(Transformed):
    """The first two parameters are μ and log σ or, if `location` is 1, -log σ and μ. Shapes follow."""

    like_weibull: tuple[float, float] = (0.0, 1.0)
    """The shift in μ (in units of σ), and the factor on σ, that give roughly a Weibull's curve."""

    def position(self, time: Times, *channels: Jet) -> Jet:
        return (-channels[self.location] + time.log) * exp(self.log_slope(*channels))

    def log_slope(self, *channels: Jet) -> Jet:
        return channels[0] if self.location else -channels[1]

    def shapes(self, *channels: Jet) -> Sequence[Jet]:
        return channels[2:]

    def to_line(self, *blocks: Values) -> Blocks:
        """The level, slope and shapes of w = level + slope × log t."""
        slope = np.exp(blocks[0] if self.location else -blocks[1])
        return -slope * blocks[self.location], slope, *blocks[2:]

    def from_line(self, level: Values, slope: Values, *shapes: Values) -> Blocks:
        """The inverse of `to_line`."""
        pair = (np.log(slope), -level / slope) if self.location else (-level / slope, -np.log(slope))
        return *pair, *shapes

    def chart(self, landmarks: Landmarks, varying: Collection[str]) -> Chart | None:
        # With current status alone, nothing in the likelihood would keep the line's slope positive.
        if landmarks.current_status or any(name != self.parameters[self.location].name for name in varying):
            return None
        return Line(self, landmarks).as_chart(self.to_line, self.from_line)

    def baselines(self, mu: float, sigma: float) -> Sequence[float]:
        """The first two parameters for a given μ and σ."""
        return (-log(sigma), mu) if self.location else (mu, log(sigma))

    def starts(self, landmarks: Landmarks) -> Iterable[Start]:
        shift, stretch = self.like_weibull
        sigmas = (landmarks.spread, landmarks.spread * 3, landmarks.spread / 3)
        return (Start(self.baselines(landmarks.location(s) + shift * s, stretch * s)) for s in sigmas)

    def limit(self, *parameters: float) -> Limit | None:
        jets = [Jet(parameter) for parameter in parameters]
        if self.log_slope(*jets).value > 20:
            return SHARP
        return self.law.limit(*(shape.value for shape in self.shapes(*jets)))
