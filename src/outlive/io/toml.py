"""A TOML file's tables, checked against dataclasses: a wrong key or value is refused with its place."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeAlias, TypeVar, Union, get_args, get_origin

from outlive.errors import OutliveError, listing, unknown
from outlive.io.source import Source, encoding_of, opened

MOST_BYTES = 200_000
_WORDS = {
    float: "a number",
    int: "a whole number",
    str: "text in quotes",
    bool: "true or false",
    list: "a list",
}

Place: TypeAlias = tuple[str, ...]
_Table = TypeVar("_Table")


def read_toml(source: Source) -> dict[str, Any]:
    """The file's keys."""
    with opened(source) as stream:
        content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise OutliveError(f"It is larger than the limit of {MOST_BYTES // 1000} kB.")
    text = content.decode(encoding_of(content)).removeprefix("\ufeff") if content else ""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = (
            " Text needs straight quotes, and a path needs / between its folders."
            if re.search(r"[“”‘’\\]", text)
            else ""
        )
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise OutliveError(f"It is not valid TOML: {reason}.{hint}") from None


def dotted(place: Place) -> str:
    """A key as TOML spells it.

    >>> dotted(("scenarios", "No waning", "cycle"))
    'scenarios."No waning".cycle'
    """
    return ".".join(
        key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key, ensure_ascii=False)
        for key in place
    )


def checked(kind: type[_Table], value: object, place: Place = ()) -> _Table:
    """The value as a dataclass, or as any type that its fields have. Where None is allowed, false stands for it."""
    result: _Table = _checked(kind, value, place)
    return result


def _checked(kind: Any, value: Any, place: Place) -> Any:
    kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    if value is False and NoneType in kinds and bool not in kinds:
        return None
    fitting = [each for each in kinds if _has_form(each, value)]
    if not fitting:
        wanted = dict.fromkeys(
            _WORDS.get(get_origin(each) or each, "a table") for each in kinds if each is not NoneType
        )
        shown = (
            "a table"
            if isinstance(value, dict)
            else "a list"
            if isinstance(value, list)
            else f"{value!r:.40}"
        )
        raise OutliveError(f"{dotted(place)} must be {listing(wanted, last='or')}, not {shown}.")
    kind = fitting[-1] if is_dataclass(fitting[0]) and is_by_name(value, fitting[0]) else fitting[0]
    if is_dataclass(kind):
        return _table(kind, value, place)
    if get_origin(kind) is dict:
        return {key: _checked(get_args(kind)[1], each, (*place, key)) for key, each in value.items()}
    if get_origin(kind) is list:
        return [_checked(get_args(kind)[0], each, place) for each in value]
    return float(value) if kind is float else value


def is_by_name(table: Mapping[str, Any], kind: Any) -> bool:
    """Whether a table holds several of a dataclass, or false, by name, as opposed to being one itself."""
    own = {each.name for each in fields(kind)}
    return bool(table) and all(
        key not in own and (isinstance(each, dict) or each is False) for key, each in table.items()
    )


def _has_form(kind: Any, value: object) -> bool:
    if kind in (float, int):
        return isinstance(value, int | float) and type(value) in (int, kind) and abs(value) < 1e300
    return kind is Any or isinstance(value, dict if is_dataclass(kind) else get_origin(kind) or kind)


def _table(kind: Any, table: Mapping[str, Any], place: Place) -> Any:
    known, where = {each.name: each for each in fields(kind)}, f" in [{dotted(place)}]" if place else ""
    for key in table:
        if key not in known:
            raise unknown(f"key{where}:", key, known)
    for name, each in known.items():
        if name not in table and each.default is MISSING and each.default_factory is MISSING:
            raise OutliveError(f"The key {name} is missing{where}.")
    return kind(**{key: _checked(known[key].type, value, (*place, key)) for key, value in table.items()})
