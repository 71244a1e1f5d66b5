"""The log-logistic distribution."""

import numpy as np

from outlive.families.error_distributions import LOGISTIC
from outlive.families.family import TIME_RATIO, Parameter, StraightLineScale
from outlive.families.location_scale import LocationScale


class Loglogistic(LocationScale):
    """S(t) = 1 / (1 + (t / scale)^shape). The mean is infinite unless shape > 1."""

    name, label, error, location = "loglogistic", "Log-logistic", LOGISTIC, 1
    parameters = (Parameter("shape"), Parameter("scale", effect=TIME_RATIO))
    like_weibull = (-0.4, 0.8)
    straight_line = StraightLineScale(label, "Log odds of an event", True, lambda s: np.log1p(-s) - np.log(s))


LOGLOGISTIC = Loglogistic()
