"""What other programs take: a table as CSV or JSON."""

import csv
import io
import json
import re
from math import isfinite

import pandas as pd

_FORMULA_START = ("=", "+", "-", "@", "\t", "\n")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")


def csv_text(frame: pd.DataFrame) -> str:
    """Numbers in full. A label that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> print(csv_text(pd.DataFrame({"arm": ["=A1", "-2"], "k": [2.0, None], "loglik": [-0.1, -3]})))
    arm,k,loglik
    '=A1,2,-0.1
    -2,,-3
    """
    text = io.StringIO()
    rows: list[list[object]] = [list(map(str, frame.columns)), *_rows(frame)]
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def json_text(frame: pd.DataFrame) -> str:
    """A list of row objects. JSON has no infinity, so that is null, as a missing value is.

    >>> print(json_text(pd.DataFrame({"k": [2.0, None], "aicc": [0.5, float("inf")]})))
    [
      {"k": 2, "aicc": 0.5},
      {"k": null, "aicc": null}
    ]
    """
    names = list(map(str, frame.columns))
    objects = (json.dumps(dict(zip(names, map(_finite, row), strict=True))) for row in _rows(frame))
    return "[\n  " + ",\n  ".join(objects) + "\n]\n"


def _rows(frame: pd.DataFrame) -> list[list[object]]:
    return [list(map(_plain, row)) for row in frame.astype(object).where(frame.notna(), None).to_numpy()]


def _plain(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    if cell is None or isinstance(cell, str | int | float):
        return cell
    return str(cell).removesuffix(" 00:00:00")


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"\r\n?", "\n", cell)  # The writer would leave a bare carriage return unquoted.
    return f"'{text}" if text.startswith(_FORMULA_START) and not _SIGNED_NUMBER.fullmatch(text) else text


def _finite(cell: object) -> object:
    return None if isinstance(cell, float) and not isfinite(cell) else cell
