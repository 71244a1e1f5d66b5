"""Evidence from outside the data: a belief about survival, or a registry's counts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from math import log

import numpy as np
from pandas.api.types import is_list_like
from scipy import special

from outlive.arguments import is_number
from outlive.data.sample import Background, Outcome, Sample
from outlive.errors import OutliveError, listing
from outlive.formula.values import find_levels, normalise_label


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
