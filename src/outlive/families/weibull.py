"""The Weibull distribution, with covariates as time ratios or as hazard ratios."""

from collections.abc import Sequence
from math import log

import numpy as np

from outlive.autodiff.functions import exp
from outlive.autodiff.jet import Jet, Values
from outlive.families.error_distributions import EXTREME
from outlive.families.exponential import EXPONENTIAL
from outlive.families.family import HAZARD_RATIO, TIME_RATIO, Blocks, Family, Nested, Parameter, Times
from outlive.families.location_scale import LocationScale


class Weibull(LocationScale):
    """S(t) = exp(-(t / scale)^shape). The hazard rises if shape > 1, and falls if shape < 1."""

    name, label, error, location = "weibull", "Weibull", EXTREME, 1
    parameters = (Parameter("shape"), Parameter("scale", effect=TIME_RATIO))

    def nested(self) -> Sequence[Nested]:
        return [Nested(EXPONENTIAL, lambda rate: ([0.0], -rate), {"rate": "scale"})]

    def nested_towards(self, other: Family) -> Sequence[Nested]:
        if other != WEIBULL_PH:
            return self.nested()
        return [Nested(other, lambda shape, scale: (shape, -scale / np.exp(shape)), {"scale": "scale"})]


class WeibullPH(LocationScale):
    """S(t) = exp(-scale t^shape): the same curves as the Weibull's."""

    name, label, error, location = "weibull_ph", "Weibull (PH)", EXTREME, 1
    parameters = (Parameter("shape"), Parameter("scale", effect=HAZARD_RATIO))

    def position(self, time: Times, *predictors: Jet) -> Jet:
        return exp(predictors[0]) * time.log + predictors[1]

    def to_line(self, *blocks: Values) -> Blocks:
        return blocks[1], np.exp(blocks[0])

    def from_line(self, level: Values, slope: Values, *shapes: Values) -> Blocks:
        return np.log(slope), level

    def transform_draws(self, centre: Blocks, normal: Blocks) -> Blocks:
        """As the Weibull's own draws, which are normal in log shape and -log(scale) / shape."""
        if len(centre[0]) > 1:
            return normal
        change = normal[0] - centre[0]
        return normal[0], np.exp(change) * (normal[1] - centre[1] * change)

    def baselines(self, mu: float, sigma: float) -> Sequence[float]:
        return -log(sigma), -mu / sigma

    def nested(self) -> Sequence[Nested]:
        return [Nested(WEIBULL, lambda shape, scale: (shape, -np.exp(shape) * scale), {"scale": "scale"})]


WEIBULL, WEIBULL_PH = Weibull(), WeibullPH()
