"""General-population mortality, as the background of a fit and as a floor on its extrapolation."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from outlive.api.population import Population
from outlive.arrays import Floats
from outlive.cli.options import CompareOptions
from outlive.cli.rules import given
from outlive.cli.wording import about_life_table, flag
from outlive.data.files.life_tables import is_bundled, life_table
from outlive.data.files.source import at_home
from outlive.data.life_table import SEX_WORDS, LifeTable
from outlive.data.sample import Sample
from outlive.data.table import DataTable
from outlive.data.values import (
    Array,
    Column,
    Factor,
    as_array,
    as_factor,
    find_levels,
    is_missing,
    label,
    number,
)
from outlive.errors import OutliveError, listing, unknown

_PREFIX = "life_table_"


def read_life_table(source: str, options: CompareOptions) -> LifeTable:
    """A life table, read with the options that are its own."""
    typed = given(options).items()
    keywords: dict[str, Any] = {
        name.removeprefix(_PREFIX): v for name, v in typed if name.startswith(_PREFIX)
    }
    with about_life_table():
        return life_table(source, **keywords)


def background(options: CompareOptions, data: pd.DataFrame) -> dict[str, Any]:
    """The data and keywords of `compare` for relative survival. A column comes before a file."""
    source, table = options.background, DataTable(data)
    if source is None:
        return {"data": data}
    if table.has(source):
        idle = [flag(name) for name in given(options) if name in ("age", "sex") or name.startswith(_PREFIX)]
        if idle and options.population is None:
            raise OutliveError(
                f"--background {source} is a column, not a life table. Leave out {listing(idle)}."
            )
        return {"data": data, "background": source}
    if not (is_bundled(source) or os.access(at_home(source), os.F_OK)):
        raise unknown("column or life table", source, [*table.names, "us", "uk"])
    sex = options.sex
    if sex is not None and options.male_value is not None:
        # A column of its own, since the codes may also be in the formula or a filter.
        words, sex = _sex_words(table.column(sex), options), f"{sex} (in words)"
        data = data.assign(**{sex: words})
    return {"data": data, "background": read_life_table(source, options), "age": options.age, "sex": sex}


def _sex_words(codes: Column, options: CompareOptions) -> Array:
    sexes = as_factor(codes).observed()
    if len(sexes.levels) > 2:
        raise OutliveError(f"{options.sex} has more than two codes: {listing(map(label, sexes.levels))}.")
    male = find_levels([options.male_value], sexes.levels)[0]
    if male < 0 and len(sexes.levels) == 2:
        raise unknown(f"value of {options.sex}", options.male_value, map(label, sexes.levels))
    return as_array(Factor(np.where(sexes.codes < 0, -1, sexes.codes == male), ("female", "male")))


def population(
    mortality: LifeTable, options: CompareOptions, data: pd.DataFrame, samples: Sequence[Sample]
) -> Population:
    """People of the age and sex that were typed or, where those are columns, the patients who were fitted."""
    if samples[0].time_unit is None:
        raise OutliveError(
            "--population needs the unit of the times. Give --time-unit, such as days or years."
        )
    used = np.zeros(len(data), bool)
    for sample in samples:
        first = slice(None) if sample.subject is None else np.unique(sample.subject, return_index=True)[1]
        used[sample.positions[first]] = True
    patients, age, sex = DataTable(data).keep(used), str(options.age), options.sex
    people: dict[str, Any] = {"age": number(age), "sex": sex}
    if patients.has(age) or np.isnan(people["age"]):
        people["age"] = patients.numbers(_complete(age, patients), age)
    if sex is not None and (patients.has(sex) or options.male_value or sex.casefold() not in SEX_WORDS):
        codes = _complete(sex, patients)
        people["sex"] = as_array(codes) if options.male_value is None else _sex_words(codes, options)
    if any(map(np.ndim, people.values())):
        people |= {"age": np.broadcast_to(people["age"], len(patients)), "weights": _sizes(options, patients)}
    return Population(mortality, female=options.female, ratio=options.smr or 1.0, **people)


def _complete(name: str, patients: DataTable) -> Column:
    values = patients.column(name)
    fix = "Fill it in, leave those rows out with --where, or give one value for everyone."
    patients.refuse(is_missing(values), f"The population's {name} is missing", fix)
    return values


def _sizes(options: CompareOptions, patients: DataTable) -> Floats:
    sizes = np.ones(len(patients))
    for name in filter(None, (options.counts, options.weights)):
        sizes *= patients.numbers(patients.column(name), name)
    return sizes
