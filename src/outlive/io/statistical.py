"""Files that carry their own column types: Parquet, SAS, Stata, SPSS and R."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import IO, Any

import numpy as np
import pandas as pd
from dateutil import tz

from outlive.errors import OutliveError, listing
from outlive.io import source
from outlive.io.cells import cell_text
from outlive.io.layout import TableLayout

_MARKS = {
    "parquet": rb"PAR1",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]",
    "rds": rb"X\n\x00\x00\x00",
    "rda": rb"RDX[23]\n",
}
# For each display format: the day from which it counts (none for a duration), and the seconds in its unit.
_SAS_TIMES = {
    r"(DATETIME|DATEAMPM|MDYAMPM|DTDATE|(IS|[EB])8601D[TNZ]|NLDATM)[\d.]*": ("1960-01-01", 1),
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|W(EEK|ORD)DAT[EX]|(IS|[EB])8601DA|MONYY|NLDATE)[\d.]*": (
        "1960-01-01",
        86_400,
    ),
    r"(TIME|TIMEAMPM|HHMM|TOD|(IS|[EB])8601TM)[\d.]*": (None, 1),
}
_TIMES: dict[str, Mapping[str, tuple[str | None, float]]] = {
    "xport": _SAS_TIMES,
    "sas7bdat": _SAS_TIMES,
    "dta": {r"%-?t?d.*": ("1960-01-01", 86_400), r"%-?tc.*": ("1960-01-01", 0.001)},
    "sav": {r"([AEJS]?DATE|DATETIME|YMDHMS)[\d.]*": ("1582-10-14", 1), r"D?TIME[\d.]*": (None, 1)},
}
_UNICODE = re.compile(r"utf-?8|.*ascii|ansi_x3.*|", re.IGNORECASE)
_R_LATIN_1, _R_UTF_8 = 4, 8  # The flags of one of R's strings.


@dataclass
class _Columns:
    """A file's columns so far, and which of them hold text in an encoding that was assumed."""

    encoding: str | None
    names: list[str] = field(default_factory=list)
    values: list[pd.Series] = field(default_factory=list)
    assumed: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, values: Any) -> None:
        self.names.append(cell_text(name))
        self.values.append(pd.Series(values).reset_index(drop=True))

    def decoded(self, cells: list[bytes]) -> list[str]:
        """Text of the next column. Files often misstate their encoding, and one column need not match another."""
        encoding = self.encoding or source.encoding_of(b" ".join([b"", *set(cells)]))
        if not (self.encoding or encoding == "utf_8"):
            self.assumed.add(len(self.names))
        return [cell.decode(encoding) for cell in cells]


def statistical_format(start: bytes) -> str | None:
    """The format that the first bytes show, if it is one of these."""
    return next((name for name, mark in _MARKS.items() if re.match(mark, start)), None)


def read_statistical(stream: IO[bytes], kind: str, encoding: str | None) -> TableLayout:
    columns = _Columns(encoding)
    {"parquet": _read_parquet, "rds": _read_r, "rda": _read_r}.get(kind, _read_labelled)(
        stream, kind, columns
    )
    body = pd.DataFrame(dict(enumerate(columns.values)))
    if body.empty:
        raise OutliveError("It has no rows of data. Check that the export finished.")
    body.index = pd.RangeIndex(1, len(body) + 1)
    return TableLayout(columns.names, body, notes=tuple(columns.notes), assumed=columns.assumed)


def _extra(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise OutliveError("Its format needs an extra. Run: pip install 'outlive[files]'") from None


def _read_parquet(stream: IO[bytes], _: str, columns: _Columns) -> None:
    file = _extra("pyarrow.parquet").ParquetFile(stream)
    source.check_shape(file.metadata.num_rows, file.metadata.num_columns, source.MOST_CELLS)
    frame = file.read().to_pandas()
    for name, values in (frame.reset_index() if any(frame.index.names) else frame).items():
        columns.add(str(name), values)


def _read_labelled(stream: IO[bytes], kind: str, columns: _Columns) -> None:
    """SAS, Stata and SPSS. Unless the file names an older encoding, Latin-1 hands over its bytes unchanged."""
    library = _extra("pyreadstat")

    def read(**options: object) -> Any:
        stream.seek(0)
        return getattr(library, f"read_{kind}")(stream, disable_datetime_conversion=True, **options)

    _, about = read(metadataonly=True, encoding="ISO-8859-1")
    source.check_shape(about.number_rows or 0, about.number_columns, source.MOST_CELLS)
    declared = ""
    with suppress(library.ReadstatError, UnicodeError):  # Its labels are not in the encoding that it names.
        declared = read(metadataonly=True)[1].file_encoding or ""
    as_bytes = columns.encoding or _UNICODE.fullmatch(declared)
    frame, about = read(encoding="ISO-8859-1" if as_bytes else None)
    labelled = []
    for name, values in frame.items():
        labels, is_text = about.variable_value_labels.get(name, {}), values.dtype.kind == "O"
        texts = [name, *labels.values(), *(values.dropna().unique() if is_text else ())]
        if as_bytes:
            decoded = columns.decoded([text.encode("latin_1") for text in texts])
        text = dict(zip(texts, decoded if as_bytes else texts, strict=True))
        shown = about.original_variable_types[name] or ""
        time = next((time for words, time in _TIMES[kind].items() if re.fullmatch(words, shown, re.I)), None)
        if values.isin(labels).any():
            labelled.append(repr(text[name]))
            values = _with_labels(values, text | {code: text[label] for code, label in labels.items()})
        elif is_text or time:
            values = _times(values, *time) if time and not is_text else values.map(text)
        columns.add(text[name], values)
    if labelled:
        columns.notes.append(f"Value labels replace the codes in {listing(labelled)}.")


def _times(counts: pd.Series, origin: str | None, seconds: float) -> pd.Series:
    """Dates in any year, from units of so many `seconds` since an origin. Without one, durations."""
    micros = counts.to_numpy(float, na_value=np.nan) * seconds * 1e6
    spans = np.where(abs(micros) < 2.0**62, micros.round(), np.nan).astype("m8[us]")
    return pd.Series(spans if origin is None else np.datetime64(origin) + spans)


def _with_labels(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Categories in the order of their codes. With only some labelled (999 as "unknown"), mixed cells."""
    names = {code: labels.get(code, code) for code in sorted(codes.dropna().unique())}
    if names.keys() <= labels.keys():
        return codes.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values()))))
    return codes.astype(object).map(names)


def _read_r(stream: IO[bytes], kind: str, columns: _Columns) -> None:
    """From the tree that rdata parses. Its own conversion loses columns of one name, and fails on matrices."""
    parsed = _extra("rdata").parser.parse_data(stream.read(), extension=f".{kind}")
    objects = _named(parsed.object) if kind == "rda" else {"": parsed.object}
    frames = {name: each for name, each in objects.items() if b"data.frame" in _classes(each)}
    if len(frames) != 1:
        found = f"several data frames: {listing(frames)}" if frames else "no data frame"
        raise OutliveError(f"It holds {found}. Save one with saveRDS(as.data.frame(x), file).")
    native = parsed.extra.encoding or ""
    _RFrame(columns, "" if _UNICODE.fullmatch(native) else native).add("", *frames.values())


def _named(pairs: Any) -> dict[str, Any]:
    """The items of one of R's pair lists, such as a workspace or an object's attributes."""
    items = {}
    while pairs is not None and pairs.tag is not None:
        name = (pairs.tag.referenced_object or pairs.tag).value.value.decode(errors="replace")
        items[name], pairs = pairs.value
    return items


def _classes(vector: Any) -> list[bytes]:
    classes = _named(vector.attributes).get("class")
    return [each.value for each in classes.value] if classes else []


@dataclass
class _RFrame:
    """Adds R's vectors to `columns`. Strings without a flag are in the `native` encoding, if that is known."""

    columns: _Columns
    native: str

    def add(self, name: str, vector: Any, length: int = 0) -> None:
        """A matrix or a data frame gives several columns, named as R prints them: s.time and s.status."""
        about, classes, prefix = _named(vector.attributes), _classes(vector), name and f"{name}."
        if b"data.frame" in classes:
            rows = about["row.names"].value  # Plain row numbers are stored as NA and their count.
            length = abs(int(rows[1])) if np.ma.is_masked(rows) else len(rows)
            for position, part in enumerate(vector.value):
                [own] = self._texts(about["names"].value[position : position + 1])
                self.add(f"{prefix}{own}", part, length)
            return
        values = self._values(vector)
        if "dim" in about and len(values) > length > 0:
            heads = about["dimnames"].value[1].value if "dimnames" in about else None
            for j in range(len(values) // length):
                own = (
                    self._texts(heads[j : j + 1])[0] if heads and len(heads) * length == len(values) else None
                )
                self.columns.add(f"{prefix}{own or j + 1}", values[j * length : (j + 1) * length])
        else:
            self.columns.add(name, values if len(values) == length else [[]] * length)

    def _values(self, vector: Any) -> pd.Series:
        about, classes = _named(vector.attributes), _classes(vector)
        values = self._cells(vector)
        if b"POSIXlt" in classes:
            parts = dict(
                zip(("second", "minute", "hour", "day", "month", "year"), vector.value, strict=False)
            )
            clock = pd.DataFrame({unit: self._cells(part) for unit, part in parts.items()}).astype(float)
            return pd.to_datetime(
                clock.assign(month=clock.month + 1, year=clock.year + 1900), errors="coerce"
            )
        if b"integer64" in classes:  # The bits of a double, and the lowest is NA.
            whole = np.asarray(vector.value).view(np.int64)
            return pd.Series(pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min))
        if b"Date" in classes:
            return _times(values, "1970-01-01", 86_400)
        if b"POSIXct" in classes:  # Without a time zone, R too shows them in the computer's own.
            zone = tz.gettz(self._texts(about["tzone"].value)[0] if "tzone" in about else None) or tz.UTC
            return _times(values + values.map(partial(_offset, zone)), "1970-01-01", 1)
        if "levels" in about:
            levels = dict(enumerate(self._texts(about["levels"].value), 1))
            factor = _with_labels(values, {code: level or "" for code, level in levels.items()})
            return factor.cat.as_ordered() if b"ordered" in classes else factor
        if "na_values" in about:
            values = values.mask(values.isin(self._cells(about["na_values"])))
        if "na_range" in about:
            values = values.mask(values.between(*about["na_range"].value).fillna(False))
        if "labels" in about and (names := _named(about["labels"].attributes).get("names")):
            labels = zip(self._cells(about["labels"]), self._texts(names.value), strict=True)
            return _with_labels(values, {code: label or "" for code, label in labels})
        return values

    def _cells(self, vector: Any) -> pd.Series:
        if vector.info.type.name == "STR":
            return pd.Series(self._texts(vector.value), dtype=object)
        if not isinstance(vector.value, np.ndarray):
            return pd.Series([[]] * len(vector.value), dtype=object)
        with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN.
            values = pd.Series(np.ma.filled(vector.value + 0.0, np.nan))
        return values.astype("boolean") if vector.value.dtype == bool else values

    def _texts(self, strings: Iterable[Any]) -> list[str | None]:
        cells: list[bytes | None] = []
        for each in strings:
            own = "cp1252" if each.info.gp & _R_LATIN_1 else "" if each.info.gp & _R_UTF_8 else self.native
            known = each.value and own and not self.columns.encoding
            cells.append(each.value.decode(own, "backslashreplace").encode() if known else each.value)
        texts = iter(self.columns.decoded([cell for cell in cells if cell is not None]))
        return [None if cell is None else next(texts) for cell in cells]


def _offset(zone: tzinfo, seconds: float) -> float:
    """How far a time zone's clocks were ahead at a moment. Not every system knows for dates far away."""
    with suppress(ValueError, OverflowError, OSError):
        return (datetime.fromtimestamp(seconds, zone).utcoffset() or timedelta()).total_seconds()
    return 0.0
