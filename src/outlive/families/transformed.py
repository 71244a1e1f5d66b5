"""Families of the form S(t) = G(w), with G an error law and w rising in log t."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from outlive.families.family import Family, Limit, Times
from outlive.families.jet import Jet, Values
from outlive.families.laws.law import Law

SHARP = Limit("the spread tends to 0, so that all the events happen at one time")


class Transformed(Family):
    """log f(t) = log g(w) + log(dw / d log t) - log t."""

    law: Law

    @abstractmethod
    def position(self, time: Times, *channels: Jet) -> Jet:
        """w."""

    @abstractmethod
    def log_slope(self, *channels: Jet) -> Jet:
        """log(dw / d log t)."""

    def shapes(self, *channels: Jet) -> Sequence[Jet]:
        """The law's shapes."""
        return ()

    def log_density(self, time: Times, *channels: Jet) -> Jet:
        density = self.law.log_density(self.position(time, *channels), *self.shapes(*channels))
        return density + (self.log_slope(*channels) - time.log)

    def log_survival(self, time: Times, *channels: Jet) -> Jet:
        return self.law.log_survival(self.position(time, *channels), *self.shapes(*channels))

    def log_hazard(self, time: Times, *channels: Jet) -> Values:
        hazard = self.law.log_hazard(self.position(time, *channels), *self.shapes(*channels))
        return hazard.value + (self.log_slope(*channels).value - time.log)

    def tail_index(self, *parameters: Values) -> Values:
        jets = [Jet(parameter) for parameter in parameters]
        rate = self.law.tail_rate(*(shape.value for shape in self.shapes(*jets)))
        return rate * np.exp(self.log_slope(*jets).value)
