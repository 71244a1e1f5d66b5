"""Which of `compare`'s options go together."""

from dataclasses import fields
from math import inf

from outlive.arguments import yearly_rate
from outlive.checks.check import MOST_RESAMPLES
from outlive.cli.options import CompareOptions
from outlive.cli.terminal import flag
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
    "reference": "by covariates factors ancillary formula",
    "boundary_knots spline_scale": "knots",
    "age sex life_table_year life_table_measure life_table_sheet": "background population",
    "life_table_decimal life_table_encoding": "background population",
    "male_value": "sex",
    "female smr": "population",
    "population": "age",
    "prior draws": "method",
}
# Without one of those on the right, these change nothing that is printed or written.
_SERVES = {
    "times external title": "report",
    "resamples": "report check",
}
_POSITIVE = ("zero_time", "smr", "backtest", "horizon")


def given(options: CompareOptions) -> dict[str, object]:
    """The options that were typed, in the order of the help."""
    values = ((field, getattr(options, field.name)) for field in fields(options)[1:])
    return {field.name: value for field, value in values if value is not field.default and value != []}


def check_combination(options: CompareOptions) -> None:
    """Refuse options that contradict each other, or that ask for a model and leave out part of it."""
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
    for name, needed in _unmet(_NEEDS, typed):
        raise OutliveError(f"{flag(name)} needs {needed}.{_hint(name)}")
    _check_values(typed)


def idle_options(options: CompareOptions) -> list[str]:
    """A sentence on each option that does no harm, but does not do what was probably hoped."""
    return [
        f"{flag(name)} has no effect without {needed}." for name, needed in _unmet(_SERVES, given(options))
    ]


def _unmet(needs: dict[str, str], typed: dict[str, object]) -> list[tuple[str, str]]:
    return [
        (name, listing(map(flag, needed.split()), last="or"))
        for names, needed in needs.items()
        for name in names.split()
        if name in typed and not typed.keys() & needed.split()
    ]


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
        if name == "resamples" and isinstance(value, int) and value > MOST_RESAMPLES:
            raise OutliveError(f"--resamples is limited to {MOST_RESAMPLES:,}, not {value:,}.")
        if name == "female" and isinstance(value, float) and not 0 <= value <= 1:
            raise OutliveError(f"--female is a share from 0 to 1, not {value:g}.")
        if name == "discount":
            yearly_rate(value)
        if name == "jobs" and value == 0:
            raise OutliveError("--jobs must be a number of workers, or -1 for one a core.")
