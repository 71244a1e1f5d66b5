"""General-population mortality, as the background of a fit and as a floor on its extrapolation."""

from pathlib import Path
from typing import Any

import pandas as pd

from outlive.cli.options import CompareOptions
from outlive.cli.rules import given
from outlive.cli.wording import about_life_table, flag
from outlive.data.files.life_tables import life_table
from outlive.data.life_table import LifeTable
from outlive.data.table import Table
from outlive.errors import OutliveError, listing, unknown

_PREFIX = "life_table_"


def background(options: CompareOptions, data: pd.DataFrame) -> dict[str, Any]:
    """The keywords of `compare` for relative survival. A column comes before a file of its name."""
    source, table = options.background, Table(data)
    if source is None:
        return {}
    if table.has(source):
        idle = [flag(name) for name in given(options) if name in ("age", "sex") or name.startswith(_PREFIX)]
        if idle and options.population is None:
            raise OutliveError(
                f"--background {source} is a column, not a life table. Leave out {listing(idle)}."
            )
        return {"background": source}
    if source.casefold() != "us" and not Path(source).expanduser().exists():
        raise unknown("column or life table", source, [*table.names, "us"])
    return {"background": _life_table(source, options), "age": options.age, "sex": options.sex}


def population(options: CompareOptions, data: pd.DataFrame) -> None:
    """The population whose hazard is the floor."""


def _life_table(source: str, options: CompareOptions) -> LifeTable:
    typed = given(options).items()
    keywords: dict[str, Any] = {
        name.removeprefix(_PREFIX): v for name, v in typed if name.startswith(_PREFIX)
    }
    with about_life_table():
        return life_table(source, **keywords)
