"""The log-logistic distribution."""

from outlive.families.error_distributions import LOGISTIC
from outlive.families.family import TIME_RATIO, Parameter
from outlive.families.location_scale import LocationScale


class Loglogistic(LocationScale):
    """S(t) = 1 / (1 + (t / scale)^shape). The mean is infinite unless shape > 1."""

    name, label, error, location = "loglogistic", "Log-logistic", LOGISTIC, 1
    parameters = (Parameter("shape"), Parameter("scale", effect=TIME_RATIO))
    like_weibull = (-0.4, 0.8)


LOGLOGISTIC = Loglogistic()
