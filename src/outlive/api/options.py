"""The options that `fit` and `compare` share."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from outlive.data.options import DataOptions
from outlive.errors import OutliveError, listing, unknown
from outlive.estimation.bayes.fit import Sampling, SamplingOptions
from outlive.estimation.plan import Plan
from outlive.families.family import Family

_METHODS = ("mle", "bayes", "hmc")


class FitOptions(DataOptions, SamplingOptions, total=False):
    """The data's options, the posterior's, and these."""

    fixed: Mapping[str, float] | None
    method: str
    bic_n: str


def sort_options(families: Sequence[Family], options: FitOptions) -> tuple[Plan, DataOptions]:
    """Split the options into how to fit and how to read the data."""
    rest: dict[str, Any] = dict(options)
    for name in rest:
        if name not in FitOptions.__annotations__:
            raise unknown("option", name, FitOptions.__annotations__)
    method = str(rest.pop("method", "mle")).strip().casefold()
    if method not in _METHODS:
        raise unknown("method", method, _METHODS)
    given = {name: rest.pop(name) for name in SamplingOptions.__annotations__ if name in rest}
    given = {name: value for name, value in given.items() if value is not None}
    if method == "mle" and (idle := given.keys() - {"seed"}):
        raise OutliveError(f'Maximum likelihood has no use for {listing(sorted(idle))}. Add method="bayes".')
    sampling = None if method == "mle" else Sampling(method, **given)
    plan = Plan(tuple(families), rest.pop("fixed", None) or {}, sampling, rest.pop("bic_n", "subjects"))
    return plan, cast(DataOptions, rest)
