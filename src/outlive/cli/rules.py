"""Which of `compare`'s options go together."""

from dataclasses import fields
from math import inf

from outlive.cli.options import CompareOptions, Format
from outlive.cli.wording import flag
from outlive.errors import OutliveError, listing

_CONFLICTS = {
    "formula": "time start end event event_value censored entry covariates factors",
    "time": "start end",
    "censored": "event event_value",
    "female": "sex",
}
# Each option on the left needs one of those on the right.
_NEEDS = {
    "start": "end",
    "end": "start",
    "event_value": "event",
    "time start": "event censored",
    "reference": "covariates factors ancillary formula",
    "boundary_knots spline_scale": "knots",
    "age sex life_table_year life_table_measure life_table_sheet life_table_decimal": "background population",
    "male_value": "sex",
    "female smr": "population",
    "population": "age",
    "horizon population": "report workbook check",
    "cycle discount": "workbook",
    "times external title": "report",
    "resamples": "report check",
    "jobs": "by report check",
    "prior draws": "method",
    "full": "by",
}
_POSITIVE = ("zero_time", "smr", "backtest", "horizon")


def given(options: CompareOptions) -> dict[str, object]:
    """The options that were typed, in the order of the help."""
    values = ((field, getattr(options, field.name)) for field in fields(options)[1:])
    return {field.name: value for field, value in values if value is not field.default and value != []}


def check_combination(options: CompareOptions) -> None:
    """Refuse options that contradict each other, or that would have no effect."""
    typed = given(options)
    for name, rivals in _CONFLICTS.items():
        if name in typed and (clash := [flag(rival) for rival in rivals.split() if rival in typed]):
            raise OutliveError(
                f"{flag(name)} cannot be combined with {listing(clash)}. Use one or the other."
            )
    if not typed.keys() & {"formula", "time", "start", "end"}:
        raise OutliveError(
            "Name the outcome: --time COL (or the dates --start COL --end COL) with --event COL or "
            '--censored COL; or --formula "Surv(time, event)".'
        )
    for names, needed in _NEEDS.items():
        for name in names.split():
            if name in typed and not typed.keys() & needed.split():
                raise OutliveError(
                    f"{flag(name)} needs {listing(map(flag, needed.split()), last='or')}.{_hint(name)}"
                )
    if options.full and options.format is not Format.TABLE:
        raise OutliveError(f"--format {options.format} always has every group. Leave out --full.")
    at_random = typed.keys() & {"report", "workbook", "check"} or (options.method or "mle").lower() != "mle"
    if options.seed is not None and not at_random:
        raise OutliveError("--seed needs --method bayes, --report, --workbook or --check.")
    _check_values(typed)


def _hint(name: str) -> str:
    return ' If nobody was censored, use --formula "Surv(time)".' if name in ("time", "start") else ""


def _check_values(typed: dict[str, object]) -> None:
    for name, value in typed.items():
        if any(
            isinstance(each, str) and not each.strip()
            for each in (value if isinstance(value, list) else [value])
        ):
            raise OutliveError(f"{flag(name)} is empty. Give it a value, or leave it out.")
        if name in _POSITIVE and isinstance(value, float) and not 0 < value < inf:
            raise OutliveError(f"{flag(name)} must be a positive number, not {value:g}.")
        if name in ("seed", "resamples") and isinstance(value, int) and value < 0:
            raise OutliveError(f"{flag(name)} cannot be negative.")
        if name == "jobs" and value == 0:
            raise OutliveError("--jobs must be a number of workers, or -1 for one a core.")
