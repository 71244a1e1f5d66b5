"""Files that carry their own column types: Parquet, SAS, Stata, SPSS and R."""

import io
import re
import warnings
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from outlive.data.files import source
from outlive.data.files.cells import cell_text
from outlive.data.files.layout import Table
from outlive.errors import OutliveError, listing

_MARKS = {
    "parquet": rb"PAR1",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]",
    "rds": rb"X\n\x00\x00\x00|RDX[23]\n",
}


def statistical_format(content: bytes) -> str | None:
    """The format that the first bytes show, if it is one of these."""
    return next((name for name, mark in _MARKS.items() if re.match(mark, content)), None)


def read_statistical(content: bytes, kind: str) -> Table:
    notes: list[str] = []
    if kind == "parquet":
        frame = _read_parquet(content)
    elif kind == "rds":
        frame = _read_rds(content)
    else:
        frame, notes = _read_labelled(content, kind)
    if frame.empty:
        raise OutliveError("It has no rows of data. Check that the export finished.")
    names = [cell_text(str(name)) for name in frame.columns]
    body = frame.set_axis(range(len(names)), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Table(names, body, notes=tuple(notes))


def _extra(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise OutliveError("Its format needs an extra. Run: pip install 'outlive[files]'") from None


def _read_parquet(content: bytes) -> pd.DataFrame:
    file = _extra("pyarrow.parquet").ParquetFile(io.BytesIO(content))
    source.check_shape(file.metadata.num_rows, file.metadata.num_columns, source.MOST_CELLS)
    frame: pd.DataFrame = file.read().to_pandas()
    return frame.reset_index() if any(frame.index.names) else frame


def _read_rds(content: bytes) -> pd.DataFrame:
    if content.startswith(b"RDX"):
        raise OutliveError("It is an R workspace. Save one data frame from it with saveRDS().")
    rdata = _extra("rdata")
    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(days, unit="D"),
        "haven_labelled": lambda codes, about: _with_labels(pd.Series(codes), _r_labels(about)).array,
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s"),
    }
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):
        # A tibble or a difftime is read as the plain type beneath it, which is what is wanted.
        warnings.filterwarnings("ignore", "Missing constructor|Unknown (file type|encoding)")
        frame = rdata.read_rds(io.BytesIO(content), constructor_dict=classes)
    if not isinstance(frame, pd.DataFrame):
        raise OutliveError("It does not hold a data frame. Save one with saveRDS(as.data.frame(x), file).")
    return frame


def _r_labels(attributes: Mapping[str, Any]) -> dict[object, str]:
    """The value labels that haven keeps from Stata or SPSS, as a named vector."""
    labels = attributes.get("labels")
    return {} if labels is None else {code: str(name) for name, code in labels.to_series().items()}


def _read_labelled(content: bytes, kind: str) -> tuple[pd.DataFrame, list[str]]:
    reader = getattr(_extra("pyreadstat"), f"read_{kind}")
    _, about = reader(io.BytesIO(content), metadataonly=True)
    source.check_shape(about.number_rows or 0, about.number_columns, source.MOST_CELLS)
    frame, about = reader(io.BytesIO(content), dates_as_pandas_datetime=True)
    labelled = {
        name: labels for name, labels in about.variable_value_labels.items() if frame[name].isin(labels).any()
    }
    for name, labels in labelled.items():
        frame[name] = _with_labels(frame[name], labels)
    return frame, [f"Value labels replace the codes in {listing(map(repr, labelled))}."] * bool(labelled)


def _with_labels(codes: pd.Series, labels: Mapping[object, str]) -> pd.Series:
    """Categories in the order of their codes. With only some labelled (999 as "unknown"), mixed cells."""
    names = {code: labels.get(code, code) for code in sorted(codes.dropna().unique())}
    if names.keys() <= labels.keys():
        return codes.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values()))))
    return codes.astype(object).map(names)
