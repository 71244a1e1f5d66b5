"""Rows of a CDISC ADaM file that must not be pooled."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from outlive.arrays import Ints
from outlive.data.labels import combine
from outlive.data.table import Table
from outlive.data.values import Factor, as_factor, label
from outlive.errors import OutliveError, listing

_QUALIFIER = re.compile(r"ANL\d\dFL|PARCAT\d|PARQUAL", re.IGNORECASE)


def check_pooling(table: Table, groups: Ints | None, named: Collection[str], one_row_each: bool) -> None:
    """Refuse a group of several endpoints, units or analyses, unless that column is among those `named`.

    With `one_row_each`, nothing in the model allows for a subject who has several rows.
    """
    named = {name.strip().upper() for name in named}
    groups = np.zeros(len(table), np.intp) if groups is None else groups
    endpoint = "PARAM" if "AVAL" in named and not table.has("PARAMCD") else "PARAMCD"
    for name, what in {endpoint: "endpoints", **({"AVALU": "units"} if "AVAL" in named else {})}.items():
        if table.has(name) and name not in named:
            _refuse_mixture(as_factor(table.column(name)), groups, name, f"has several {what}")
    if one_row_each and table.has("USUBJID"):
        keys = [as_factor(groups), *(_with_blanks(table, n) for n in ("USUBJID", endpoint) if table.has(n))]
        for name in filter(_QUALIFIER.fullmatch, table.names):
            if name.upper() not in named:
                subjects = combine(keys, len(table))[0]
                _refuse_mixture(_with_blanks(table, name), subjects, name, "marks several rows of a subject")


def _with_blanks(table: Table, name: str) -> Factor:
    """A column in which blank is a value, as it is in ADaM's flags."""
    factor = as_factor(table.column(name))
    return Factor(factor.codes.astype(np.intp) % (len(factor.levels) + 1), (*factor.levels, "blank"))


def _refuse_mixture(factor: Factor, groups: Ints, name: str, fault: str) -> None:
    factor = factor.observed()
    known = factor.codes >= 0
    pairs = pd.unique(groups[known] * len(factor.levels) + factor.codes[known])
    if len(pairs) > len(pd.unique(groups[known])):
        values = [label(level) for level in factor.levels]
        first = "Y" if "Y" in values else values[0]
        raise OutliveError(
            f"{name} {fault} ({listing(values)}), which must not be pooled. "
            f"Pick one with where={f'{name}={first}'!r}, or fit each with by={name!r}."
        )
