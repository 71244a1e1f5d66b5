"""Survival estimates from outside the data, such as a registry's or an expert's."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import inf
from numbers import Real
from typing import Any

import pandas as pd

from outlive.errors import OutliveError, listing
from outlive.selection.arms import find_arm

_FORMS = (
    "external must be {time: survival}, {arm: {time: survival}}, or a table with the columns time and"
    " survival and, if needed, arm and source."
)
_COLUMNS = ("source", "arm", "time", "survival")


def read_external(
    external: object, arms: Sequence[str], taken: Collection[str]
) -> dict[str, dict[tuple[str, float], float]]:
    """Each source's survival by arm and time. A value without an arm is shown beside every arm.

    >>> read_external({10: 0.3}, ["All"], ())
    {'external': {('All', 10.0): 0.3}}
    """
    sources: dict[str, dict[tuple[str, float], float]] = {}
    for source, arm, time, survival in () if external is None else _records(external):
        if not (isinstance(time, Real) and 0 <= float(time) < inf):
            raise OutliveError(f"The time of an external estimate must be 0 or more, not {time!r}. {_FORMS}")
        if not (isinstance(survival, Real) and 0 <= float(survival) <= 1):
            raise OutliveError(f"External survival at {time} is {survival!r}. Give a proportion from 0 to 1.")
        name = "external" if pd.isna(source) else f"{source} (external)" if source in taken else str(source)
        values = sources.setdefault(name, {})
        for each in arms if pd.isna(arm) else [find_arm(arm, arms, "arm in external")]:
            if values.setdefault((each, float(time)), float(survival)) != survival:
                raise OutliveError(f"{name} has two values for {each} at {time}. Give each its own source.")
    return sources


def _records(external: object) -> Iterator[tuple[Any, ...]]:
    if isinstance(external, pd.Series):
        external = external.to_dict()
    if isinstance(external, Mapping) and "time" not in external:
        for key, value in external.items():
            pairs = value.items() if isinstance(value, Mapping) else [(key, value)]
            yield from ((None, key if isinstance(value, Mapping) else None, *pair) for pair in pairs)
        return
    try:
        frame = pd.DataFrame(external.to_dict() if hasattr(external, "to_dict") else external)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise OutliveError(_FORMS) from None
    frame = frame.rename(columns=lambda name: str(name).strip().casefold())
    if not {"time", "survival"} <= set(frame) <= set(_COLUMNS) or not frame.columns.is_unique:
        raise OutliveError(f"{_FORMS} This one has {listing(frame.columns) or 'no columns'}.")
    yield from frame.reindex(columns=_COLUMNS).itertuples(index=False, name=None)
