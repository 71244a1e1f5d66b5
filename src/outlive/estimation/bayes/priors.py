"""What a user adds to a posterior: priors, and evidence from outside the data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from math import inf, log
from typing import ClassVar

import numpy as np
from pandas.api.types import is_list_like
from scipy import special

from outlive.arguments import is_number
from outlive.arrays import Floats
from outlive.autodiff.jet import Values
from outlive.data.sample import Background, Outcome, Sample
from outlive.errors import OutliveError, listing
from outlive.families.family import Link
from outlive.formula.values import find_levels, normalise_label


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
    def log_density(self, x: Floats) -> Floats:
        """Up to a constant, inside the support. `x` may be complex, for derivatives."""


@dataclass(frozen=True, repr=False)
class Normal(Prior):
    """With the given `mean` and `sd`, so that the density is proportional to exp(-(x - mean)² / 2sd²).

    >>> print(Normal(0, 2.5))
    Normal(0, 2.5)
    """

    mean: float
    sd: float
    _positive = ("sd",)
    support = (-inf, inf)

    def log_density(self, x: Floats) -> Floats:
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

    def log_density(self, x: Floats) -> Floats:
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

    def log_density(self, x: Floats) -> Floats:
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

    def log_density(self, x: Floats) -> Floats:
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

    def log_density(self, x: Floats) -> Floats:
        return 0.0 * x


_RANGES = {Link.IDENTITY: (-inf, inf), Link.LOG: (0.0, inf), Link.LOGIT: (0.0, 1.0)}


def log_expit(x: Floats) -> Floats:
    """-log(1 + e^-x), for complex x too."""
    negative = x.real < 0
    return np.where(negative, x, 0.0) - np.log1p(np.exp(np.where(negative, x, -x)))


class UserPrior:
    """A prior is `narrow` if it rules out part of the range. It then has a coordinate of its own."""

    def __init__(self, name: str, prior: Prior, link: Link) -> None:
        self.prior, self.link = prior, link
        least, most = _RANGES[link]
        self.lower, self.upper = max(least, prior.support[0]), min(most, prior.support[1])
        if self.lower >= self.upper:
            raise OutliveError(
                f"The prior {prior} allows no value of {name}, which is a {link.value} number."
            )
        self.narrow = (self.lower, self.upper) != (least, most)

    def __str__(self) -> str:
        cut = (self.lower, self.upper) != self.prior.support
        return f"{self.prior}{f', cut to ({self.lower:g}, {self.upper:g})' if cut else ''}"

    def _natural(self, x: Floats) -> tuple[Floats, Values]:
        """From the real line to the support, with the log derivative up to a constant."""
        if self.upper < inf:
            rising = log_expit(x)
            return self.lower + (self.upper - self.lower) * np.exp(rising), 2 * rising - x
        return (x, 0.0) if self.lower == -inf else (np.exp(x), x)

    def log_density(self, x: Floats) -> Floats:
        """Of the coefficient on the estimation scale or, if the prior is narrow, of its own coordinate."""
        natural, log_slope = self._natural(x)
        return self.prior.log_density(natural) + log_slope

    def coefficient(self, coordinate: Floats) -> Floats:
        """From a narrow prior's coordinate to the estimation scale."""
        natural = self._natural(coordinate)[0]
        return np.log(natural / (1 - natural)) if self.link is Link.LOGIT else self.link.apply(natural)

    def coordinate(self, coefficient: float) -> float:
        """The inverse of `coefficient`. A value that the prior rules out is mirrored in the nearer limit."""
        natural = self.link.invert(coefficient)
        odds = abs(
            float(natural if self.upper == inf else np.divide(natural - self.lower, self.upper - natural))
        )
        return log(odds) if 0 < odds < inf else 0.0


@dataclass(frozen=True)
class Evidence(ABC):
    """Some survive a period and the rest do not, which multiplies the posterior by p^alive (1 - p)^dead.

    `profile` gives the covariates and, under `by`, the group. With `all_groups`, evidence goes to each group that
    its profile does not rule out. With `background`, `expected` is the share of the general population
    that survives the same period.
    """

    _: KW_ONLY
    profile: Mapping[str, object] | None = None
    expected: float | None = None
    all_groups: bool = False

    def __post_init__(self) -> None:
        kind = type(self).__name__
        for name, value in vars(self).items():
            if name not in ("profile", "expected", "all_groups") and not is_number(value):
                raise OutliveError(f"The {name} of a {kind} must be a finite number, not {value!r}.")
        if not isinstance(self.profile, Mapping | None):
            raise OutliveError(f'The profile of a {kind} must be a dict, such as {{"arm": "Control"}}.')
        if self.profile is not None:
            object.__setattr__(self, "profile", dict(self.profile))
        if self.expected is not None and not (is_number(self.expected) and 0 < self.expected <= 1):
            raise OutliveError(f"expected must be a share above 0 and at most 1, not {self.expected!r}.")

    @property
    @abstractmethod
    def period(self) -> tuple[float, float]:
        """When it starts and ends."""

    @property
    @abstractmethod
    def counts(self) -> tuple[float, float]:
        """The numbers alive and dead at the end."""

    @property
    @abstractmethod
    def claim(self) -> str:
        """The evidence in words."""

    def __str__(self) -> str:
        profile = listing(f"{name} = {value}" for name, value in (self.profile or {}).items())
        expected = "" if self.expected is None else f" (general population {self.expected:g})"
        return f"{self.claim}{expected}{f', for {profile}' if profile else ''}"

    def for_group(self, group: Mapping[str, object]) -> "Evidence | None":
        """The evidence without the `by` columns in its profile, or None if it is about another group."""
        profile, columns = dict(self.profile or {}), {normalise_label(name): name for name in group}
        named = {
            columns[normalise_label(name)]: profile.pop(name)
            for name in list(profile)
            if normalise_label(name) in columns
        }
        if len(named) < len(group) and not self.all_groups:
            raise OutliveError(
                f"Outside evidence must name its group of {listing(group)}, as in profile={dict(group)!r}, or say"
                f" all_groups=True. Check: {self}."
            )
        if any(find_levels([value], [group[name]]) != [0] for name, value in named.items()):
            return None
        return replace(self, profile=profile or None)

    def records(self, sample: Sample) -> Sample:
        """The evidence as censored records, with the designs of a sample."""
        if (self.expected is None) != (sample.background is None):
            raise OutliveError(
                "Outside evidence takes expected=, the share of the general population that survives its"
                f" period, if the fit has a background and only then. Check: {self}."
            )
        profile = dict(self.profile or {})
        needed = [name for d in (sample.design, *sample.ancillary.values()) for name in d.variables]
        if set(profile) != set(needed) or any(map(is_list_like, profile.values())):
            wanted = f"one value each for {listing(dict.fromkeys(needed))}" if needed else "left out"
            raise OutliveError(
                f"The profile of outside evidence names the model's covariates, so here it must be {wanted}."
                f" Check: {self}."
            )
        rows = sample.encode(profile).take(np.zeros(2, np.intp))
        (start, end), cumhaz = self.period, -log(self.expected or 1.0)
        lower, upper, entry = np.array([[end, start], [np.inf, end], [start, start]], dtype=float)
        accrued = {
            "lower": np.array([cumhaz, 0.0]),
            "upper": np.array([np.inf, cumhaz]),
            "entry": np.zeros(2),
        }
        outcome = Outcome(lower, upper, entry, counts=np.array(self.counts, dtype=float))
        background = None if self.expected is None else Background(np.zeros(2), accrued)
        both = Sample(sample.formula, outcome, rows.design, rows.ancillary, background=background)
        return both.take(np.flatnonzero(self.counts))


@dataclass(frozen=True)
class Belief(Evidence):
    """Survival at `time` lies between `lower` and `upper`, with 95% probability.

    The Beta(a, b) with those limits counts as a survivors among a + b patients.

    `profile` gives the covariates and, under `by`, the group, unless it is about `all_groups`. With a background,
    `expected` is the share of the general population that survives the same period.

    >>> [round(count, 1) for count in Belief(20, 0.05, 0.2).counts]
    [7.6, 59.0]
    """

    time: float
    lower: float
    upper: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.time > 0 and 0 < self.lower < self.upper < 1):
            raise OutliveError(
                "A Belief needs a positive time and shares with 0 < lower < upper < 1, as in"
                f" Belief(20, 0.05, 0.2), not ({self.time:g}, {self.lower:g}, {self.upper:g})."
            )

    @property
    def period(self) -> tuple[float, float]:
        return 0.0, self.time

    @cached_property
    def counts(self) -> tuple[float, float]:
        from scipy.optimize import brentq

        def dead(alive: float) -> float:
            return float(special.btdtrib(alive, 0.025, self.lower))

        def excess(log_alive: float) -> float:
            return float(special.betainc(np.exp(log_alive), dead(np.exp(log_alive)), self.upper)) - 0.975

        try:
            alive = float(np.exp(brentq(excess, -6.0, 20.0)))
        except ValueError:
            raise OutliveError(
                f"No beta distribution fits the belief that {self}. Move its limits."
            ) from None
        return alive, dead(alive)

    @property
    def claim(self) -> str:
        return f"survival at time {self.time:g} is {self.lower:g} to {self.upper:g} with 95% probability"


@dataclass(frozen=True)
class Registry(Evidence):
    """Of `at_risk` people alive at time `start`, `survivors` were still alive at `end`.

    The count is binomial, with probability S(end) / S(start).

    `profile` gives the covariates and, under `by`, the group, unless it is about `all_groups`. With a background,
    `expected` is the share of the general population that survives the same period.

    >>> print(Registry(start=10, end=15, at_risk=200, survivors=150))
    150 of 200 alive at time 10 survive to 15
    """

    start: float
    end: float
    at_risk: float
    survivors: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 <= self.start < self.end and 0 <= self.survivors <= self.at_risk and self.at_risk > 0):
            raise OutliveError(
                f"A Registry needs 0 <= start < end, and 0 <= survivors <= at_risk. It cannot be that {self}."
            )

    @property
    def period(self) -> tuple[float, float]:
        return self.start, self.end

    @property
    def counts(self) -> tuple[float, float]:
        return self.survivors, self.at_risk - self.survivors

    @property
    def claim(self) -> str:
        return f"{self.survivors:g} of {self.at_risk:g} alive at time {self.start:g} survive to {self.end:g}"
