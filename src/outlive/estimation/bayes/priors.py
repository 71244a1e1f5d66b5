"""The distributions that a user can give as priors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from math import inf
from typing import ClassVar

import numpy as np

from outlive.arguments import is_number
from outlive.errors import OutliveError
from outlive.families.jet import Values


@dataclass(frozen=True)
class Prior(ABC):
    """A prior for one parameter, on the scale of a fit's `estimate` column, cut to the parameter's range."""

    _positive: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not is_number(value) or (name in self._positive and value <= 0):
                wanted = "a positive number" if name in self._positive else "a finite number"
                raise OutliveError(f"The {name} of {type(self).__name__} must be {wanted}, not {value!r}.")

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{getattr(self, f.name):g}' for f in fields(self))})"

    def __repr__(self) -> str:
        return f"ol.{type(self).__name__}({', '.join(str(getattr(self, f.name)) for f in fields(self))})"

    @property
    @abstractmethod
    def support(self) -> tuple[float, float]:
        """The least and greatest values."""

    @abstractmethod
    def log_density(self, x: Values) -> Values:
        """Up to a constant, inside the support. `x` may be complex, for derivatives."""


@dataclass(frozen=True, repr=False)
class Normal(Prior):
    """The density is proportional to exp(-(x - mean)² / 2sd²).

    >>> print(Normal(0, 2.5))
    Normal(0, 2.5)
    """

    mean: float
    sd: float
    _positive = ("sd",)
    support = (-inf, inf)

    def log_density(self, x: Values) -> Values:
        return -0.5 * ((x - self.mean) / self.sd) ** 2


@dataclass(frozen=True, repr=False)
class LogNormal(Prior):
    """log x is normal, with mean `meanlog` and standard deviation `sdlog`.

    >>> print(LogNormal(0, 0.5))
    LogNormal(0, 0.5)
    """

    meanlog: float
    sdlog: float
    _positive = ("sdlog",)
    support = (0.0, inf)

    def log_density(self, x: Values) -> Values:
        return -0.5 * ((np.log(x) - self.meanlog) / self.sdlog) ** 2 - np.log(x)


@dataclass(frozen=True, repr=False)
class Gamma(Prior):
    """The density is proportional to x^(shape - 1) exp(-rate x), so the mean is shape / rate.

    >>> print(Gamma(2, 10))
    Gamma(2, 10)
    """

    shape: float
    rate: float
    _positive = ("shape", "rate")
    support = (0.0, inf)

    def log_density(self, x: Values) -> Values:
        return (self.shape - 1) * np.log(x) - self.rate * x


@dataclass(frozen=True, repr=False)
class Beta(Prior):
    """The density is proportional to x^(a - 1) (1 - x)^(b - 1), so the mean is a / (a + b).

    >>> print(Beta(2, 8))
    Beta(2, 8)
    """

    a: float
    b: float
    _positive = ("a", "b")
    support = (0.0, 1.0)

    def log_density(self, x: Values) -> Values:
        return (self.a - 1) * np.log(x) + (self.b - 1) * np.log(1 - x)


@dataclass(frozen=True, repr=False)
class Uniform(Prior):
    """Every value from `lower` to `upper` is equally likely.

    >>> print(Uniform(1, 3))
    Uniform(1, 3)
    """

    lower: float
    upper: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lower >= self.upper:
            raise OutliveError(f"{self} needs its lower limit below its upper one.")

    @property
    def support(self) -> tuple[float, float]:
        return self.lower, self.upper

    def log_density(self, x: Values) -> Values:
        return 0.0 * x
