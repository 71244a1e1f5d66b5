"""The lognormal distribution."""

from scipy.special import ndtri

from outlive.families.error_distributions import NORMAL
from outlive.families.family import TIME_RATIO, Link, Parameter, StraightLineScale
from outlive.families.location_scale import LocationScale


class Lognormal(LocationScale):
    """S(t) = Φ((meanlog - log t) / sdlog). The hazard rises, then falls."""

    name, label, error = "lognormal", "Lognormal", NORMAL
    parameters = (Parameter("meanlog", Link.IDENTITY, TIME_RATIO), Parameter("sdlog"))
    like_weibull = (-0.4, 1.4)
    straight_line = StraightLineScale(label, "Normal quantile of 1 − S", True, lambda s: -ndtri(s))


LOGNORMAL = Lognormal()
