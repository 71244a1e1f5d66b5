"""The options that say how to read the data."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal, TypedDict

from outlive.data.life_table import LifeTable, Mortality
from outlive.errors import Option, OutliveError, unknown


class DataOptions(TypedDict, total=False):
    """Every estimator takes these. None means the same as leaving one out."""

    counts: str | None
    weights: str | None
    cluster: str | None
    id: str | None
    ancillary: Mapping[str, str] | None
    truncation: str | None
    background: object
    age: str | None
    sex: str | None
    zero_time: float | None
    missing: Literal["error", "drop"] | None
    where: str | Sequence[str] | None
    reference: Mapping[str, object] | None
    time_unit: str | None
    output_unit: str | None


COLUMN_OPTIONS = ("counts", "weights", "cluster", "id", "truncation", "background", "age", "sex")


_FORMS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(COLUMN_OPTIONS, (str, "the name of a column")),
    "background": (
        (str, LifeTable, Mortality),
        "a column of expected hazards, a life table or an ol.Population",
    ),
    "ancillary": (Mapping, 'a dict of right-hand sides, such as {"shape": "arm"}'),
    "zero_time": (Real, "a positive number"),
    "missing": (str, '"error" or "drop"'),
    "where": ((str, list, tuple), "a condition such as 'PARAMCD == \"OS\"', or a list of them"),
    "reference": (Mapping, 'a dict of levels, such as {"arm": "Placebo"}'),
    **dict.fromkeys(("time_unit", "output_unit"), (str, 'a unit such as "days" or "years"')),
}


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse an unknown option, or a value of the wrong form."""
    for name, value in options.items():
        if name not in _FORMS:
            raise unknown("option", name, _FORMS)
        if value is not None and not (isinstance(value, _FORMS[name][0]) and _is_valid(name, value)):
            shown = repr(value) if isinstance(value, str | Real | dict) else f"this {type(value).__name__}"
            raise OutliveError(f"{name} must be {_FORMS[name][1]}, not {shown}.")
    if not isinstance(options.get("background"), LifeTable) and (options.get("age") or options.get("sex")):
        raise OutliveError(
            Option("age"),
            " and ",
            Option("sex"),
            " go with a life table. Pass one as ",
            Option("background"),
            ", or leave them out.",
        )


def _is_valid(name: str, value: Any) -> bool:
    match name:
        case "zero_time":
            return not isinstance(value, bool) and 0 < value < float("inf")
        case "missing":
            return value in ("error", "drop")
        case "ancillary":
            return all(isinstance(side, str) for side in value.values())
        case "where":
            return all(isinstance(condition, str) for condition in value)
    return True
