"""Families of the form S(t) = G(w), with G an error error and w rising in log t."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from outlive.families.family import Family, Limit, Times
from outlive.families.jet import Jet, Values
from outlive.families.laws.law import ErrorDistribution

SHARP = Limit("the spread tends to 0, so that all the events happen at one time")


class Transformed(Family):
    """log f(t) = log g(w) + log(dw / d log t) - log t."""

    error: ErrorDistribution

    @abstractmethod
    def position(self, time: Times, *predictors: Jet) -> Jet:
        """w."""

    @abstractmethod
    def log_slope(self, *predictors: Jet) -> Jet:
        """log(dw / d log t)."""

    def shapes(self, *predictors: Jet) -> Sequence[Jet]:
        """The error's shapes."""
        return ()

    def log_density(self, time: Times, *predictors: Jet) -> Jet:
        density = self.error.log_density(self.position(time, *predictors), *self.shapes(*predictors))
        return density + (self.log_slope(*predictors) - time.log)

    def log_survival(self, time: Times, *predictors: Jet) -> Jet:
        return self.error.log_survival(self.position(time, *predictors), *self.shapes(*predictors))

    def log_hazard(self, time: Times, *predictors: Jet) -> Values:
        hazard = self.error.log_hazard(self.position(time, *predictors), *self.shapes(*predictors))
        return hazard.value + (self.log_slope(*predictors).value - time.log)

    def tail_index(self, *parameters: Values) -> Values:
        jets = [Jet(parameter) for parameter in parameters]
        rate = self.error.tail_rate(*(shape.value for shape in self.shapes(*jets)))
        return rate * np.exp(self.log_slope(*jets).value)
