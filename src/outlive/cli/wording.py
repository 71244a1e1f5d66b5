"""The library's messages, reworded so that they name options where they named keywords."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import partial

from outlive.cli.options import CompareOptions
from outlive.errors import OutliveError

_QUOTED = r"""'[^']*'|"[^"]*\""""
_COLUMN = r"`[^`]+`|[\w.]+"
# A keyword's value is quoted, a dict, True or t. Anything else, such as sex=1 in a group's label, is data.
_KEYWORD = re.compile(
    rf"""(?<![\w'"`-])(\w+)(?:=({_QUOTED}|\{{[^}}]*\}}|True\b|t\b|(?=[\s,.:;)]|$))|(?![\w'"`=]))"""
)


def flag(name: str) -> str:
    """The option for a field."""
    return "--" + name.replace("_", "-")


_OPTIONS = {field.name: flag(field.name) for field in fields(CompareOptions)} | {
    "n_jobs": "--jobs",
    "priors": "--prior",
}
_LIFE_TABLE = {
    name: flag(f"life_table_{name}") for name in ("year", "measure", "sheet", "decimal", "encoding")
}
_PHRASES = {
    "use .table or ": "use ",
    "use .table.": "pick a few groups at a time with --where.",
    "give the points as a dict by arm": "name the arm's column with --arms",
    "Give a dict by arm, or a table": "Name the arms with --arms, and give --at-risk for each, or one table",
    'or a mix such as {"male": 0.6, "female": 0.4}': "or a mix such as --female 0.4",
    "Recode the column, for example with data['sex'].map({1: 'male', 2: 'female'})": "Give --male-value 1",
    " here or to the fit.": " for the file's times.",
}


def for_command(message: str, options: Mapping[str, str] = _OPTIONS) -> str:
    """Turn each keyword that has an option into that option.

    >>> for_command('Pass zero_time=t or missing="drop" with time_unit, or use by= for sex=1.')
    'Pass --zero-time t or --missing drop with --time-unit, or use --by for sex=1.'
    """

    def reword(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in options or (value is None and "_" not in name):
            return match[0]
        return f"{options[name]} {_as_typed(value or '')}".rstrip()

    for phrase, typed in _PHRASES.items():
        message = message.replace(phrase, typed)
    return _KEYWORD.sub(reword, message)


def _as_typed(value: str) -> str:
    if value.startswith("{"):
        return re.sub(r"""[{}'"]""", "", value).replace(": ", "=")
    if value.startswith(("'", '"')):
        return value if value[1:-1] in ".," else shlex.quote(value[1:-1])
    return value.removeprefix("True")


def for_columns(message: str, event: str | None) -> str:
    """Add the option after each piece of a formula, for someone who typed none. `event` is as it is written.

    >>> for_columns('Say status == 2, or status == "Relapse".', "status")
    'Say status == 2 (--event-value 2), or status == "Relapse" (--event-value Relapse).'
    """
    pieces = {"--factors": rf"\bfactor\(({_COLUMN})\)", "--censored": rf"\bcensored\(({_COLUMN})\)"}
    if event is not None:
        pieces["--event-value"] = rf"(?<![\w'.]){re.escape(event)} == ({_QUOTED}|-?\d+(?:\.\d+)?)"
    for option, piece in pieces.items():
        message = re.sub(piece, partial(_with_option, option), message)
    message = message.replace("write Surv(entry, time, event)", "use --entry")
    return message.replace("another: end - start", "another, with --start and --end")


def _with_option(option: str, piece: re.Match[str]) -> str:
    value = shlex.quote(piece[1].strip('`"'))
    return f"{piece[0]} ({option} {value})"


@contextmanager
def about_life_table() -> Iterator[None]:
    """A life table's keywords have options of their own."""
    try:
        yield
    except OutliveError as refusal:
        raise OutliveError(for_command(str(refusal), _LIFE_TABLE)) from None
