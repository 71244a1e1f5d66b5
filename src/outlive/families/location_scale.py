"""Accelerated failure time families: log T = μ + σw."""

from collections.abc import Collection, Iterable, Sequence
from math import log

import numpy as np

from outlive.families.family import Blocks, Limit, Reparameterisation, Start, Times
from outlive.families.functions import exp
from outlive.families.jet import Jet, Values
from outlive.families.landmarks import TimeSummary
from outlive.families.line import LinearForm
from outlive.families.transformed import SHARP, Transformed


class LocationScale(Transformed):
    """The first two parameters are μ and log σ or, if `location` is 1, -log σ and μ. Shapes follow."""

    like_weibull: tuple[float, float] = (0.0, 1.0)
    """The shift in μ (in units of σ), and the factor on σ, that give roughly a Weibull's curve."""

    def position(self, time: Times, *predictors: Jet) -> Jet:
        return (-predictors[self.location] + time.log) * exp(self.log_slope(*predictors))

    def log_slope(self, *predictors: Jet) -> Jet:
        return predictors[0] if self.location else -predictors[1]

    def shapes(self, *predictors: Jet) -> Sequence[Jet]:
        return predictors[2:]

    def to_line(self, *blocks: Values) -> Blocks:
        """The level, slope and shapes of w = level + slope × log t."""
        slope = np.exp(blocks[0] if self.location else -blocks[1])
        return -slope * blocks[self.location], slope, *blocks[2:]

    def from_line(self, level: Values, slope: Values, *shapes: Values) -> Blocks:
        """The inverse of `to_line`."""
        pair = (np.log(slope), -level / slope) if self.location else (-level / slope, -np.log(slope))
        return *pair, *shapes

    def reparameterisation(
        self, time_summary: TimeSummary, varying: Collection[str]
    ) -> Reparameterisation | None:
        # With current status alone, nothing in the likelihood would keep the line's slope positive.
        if time_summary.current_status or any(
            name != self.parameters[self.location].name for name in varying
        ):
            return None
        return LinearForm(self, time_summary).as_reparameterisation(self.to_line, self.from_line)

    def baselines(self, mu: float, sigma: float) -> Sequence[float]:
        """The first two parameters for a given μ and σ."""
        return (-log(sigma), mu) if self.location else (mu, log(sigma))

    def starts(self, time_summary: TimeSummary) -> Iterable[Start]:
        shift, stretch = self.like_weibull
        sigmas = (time_summary.spread, time_summary.spread * 3, time_summary.spread / 3)
        return (Start(self.baselines(time_summary.location(s) + shift * s, stretch * s)) for s in sigmas)

    def limit(self, *parameters: float) -> Limit | None:
        jets = [Jet(parameter) for parameter in parameters]
        if self.log_slope(*jets).value > 20:
            return SHARP
        return self.error.limit(*(shape.value for shape in self.shapes(*jets)))
