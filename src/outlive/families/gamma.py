"""The gamma distribution."""

from collections.abc import Sequence
from math import log

from outlive.families.exponential import EXPONENTIAL
from outlive.families.family import Limit, Nested, Start, Times
from outlive.families.functions import exp
from outlive.families.jet import Jet
from outlive.families.landmarks import Landmarks
from outlive.families.laws.log_gamma import LOG_GAMMA
from outlive.families.parameter import Effect, Parameter
from outlive.families.transformed import SHARP, Transformed


class Gamma(Transformed):
    """f(t) = rate^shape t^(shape - 1) exp(-rate t) / Γ(shape): the generalised gamma with σ = Q."""

    name, label, law, location = "gamma", "Gamma", LOG_GAMMA, 1
    parameters = (Parameter("shape"), Parameter("rate", effect=Effect("time ratio", -1)))

    def position(self, time: Times, *channels: Jet) -> Jet:
        log_shape, log_rate = channels
        return (log_rate - log_shape + time.log) * exp(self.log_slope(*channels))

    def log_slope(self, *channels: Jet) -> Jet:
        return channels[0] * 0.5

    def shapes(self, *channels: Jet) -> Sequence[Jet]:
        return [exp(channels[0] * -0.5)]

    def starts(self, landmarks: Landmarks) -> Sequence[Start]:
        sigmas = (landmarks.spread, landmarks.spread * 3, landmarks.spread / 3)
        return [Start([-1.5 * log(s), -1.5 * log(s) - landmarks.location(s)]) for s in sigmas]

    def nested(self) -> Sequence[Nested]:
        return [Nested(EXPONENTIAL, lambda rate: ([0.0], rate), {"rate": "rate"})]

    def limit(self, *parameters: float) -> Limit | None:
        return SHARP if parameters[0] > 30 else None


GAMMA = Gamma()
