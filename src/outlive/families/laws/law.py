"""What an error law provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from outlive.families.family import Limit
from outlive.families.jet import Jet, Values, by_differences


@dataclass(frozen=True)
class ErrorDistribution(ABC):
    """The distribution of a standardised error w, which may have shape parameters."""

    @abstractmethod
    def log_density(self, w: Jet, *shapes: Jet) -> Jet:
        """log g(w)."""

    @abstractmethod
    def log_survival(self, w: Jet, *shapes: Jet) -> Jet:
        """log G(w), the probability above w."""

    def log_hazard(self, w: Jet, *shapes: Jet) -> Jet:
        """log g(w) - log G(w)."""
        return self.log_density(w, *shapes) - self.log_survival(w, *shapes)

    def tail_rate(self, *shapes: Values) -> Values:
        """The limit of the hazard as w grows."""
        return np.inf

    def limit(self, *shapes: float) -> Limit | None:
        """The degenerate limit that these shapes have all but reached, if any."""
        return None


class ShapedErrorDistribution(ErrorDistribution):
    """A law whose tail is an incomplete gamma or beta function, with no closed derivative by its shapes."""

    @abstractmethod
    def log_tail(self, w: Values, *shapes: Values) -> Values:
        """The value of log G(w)."""

    def log_survival(self, w: Jet, *shapes: Jet) -> Jet:
        """Derivatives by the shapes alone come from differences; all that involve w are exact."""
        inputs = (*shapes, w)
        if not any(x.first for x in inputs):
            return Jet(self.log_tail(w.value, *(shape.value for shape in shapes)))
        point, last = [shape.value for shape in shapes], len(shapes)
        step = 2e-4 * np.sqrt(1 + sum(x * x for x in point))
        tail = by_differences(lambda *at: self.log_tail(w.value, *at), point, [step] * last, np.ndim(w.value))
        density = self.log_density(Jet.variable(w.value, last), *map(Jet.variable, point, range(last)))
        slope = -np.exp(density.value - tail.value)
        tail.first[last] = slope
        for i in range(last + 1):
            tail.second[i, last] = np.where(slope < 0, slope * (density.first[i] - tail.first[i]), 0.0)
        return tail.at(inputs)
