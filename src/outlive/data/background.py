"""From the options `background`, `age` and `sex` to a validated background."""

import numpy as np

from outlive.data.evaluate import evaluate
from outlive.data.expression import column
from outlive.data.life_table import LifeTable
from outlive.data.mortality import Mortality
from outlive.data.options import DataOptions
from outlive.data.rows import amounts
from outlive.data.sample import Background, Outcome
from outlive.data.table import DataTable
from outlive.data.units import years_per
from outlive.data.values import as_array
from outlive.errors import OutliveError

_OLDEST = 130


def read_background(
    outcome: Outcome, table: DataTable, options: DataOptions, unit: str | None, scale: float
) -> Background | None:
    """The background in the outcome's `unit`, which the data's times reached when multiplied by `scale`."""
    source = options.get("background")
    if not isinstance(source, LifeTable):
        return None if source is None else Background(amounts(source, "background", table) / scale)
    age_column, sex_column = options.get("age"), options.get("sex")
    if age_column is None or (sex_column is None and len(source.sexes) > 1):
        raise OutliveError(
            "A life table needs age= and sex=: the columns of age in years at time 0, and of sex."
        )
    if unit is None:
        raise OutliveError(
            'A life table needs the unit of the times. Pass time_unit, such as "days" or "years".'
        )
    age = amounts(age_column, "age", table)
    table.refuse(age > _OLDEST, f"The age {age_column} is over {_OLDEST}", "Give it in years.")
    sex = np.zeros(len(age), np.intp)
    if sex_column is not None:
        sex = source.sex_codes(as_array(evaluate(column(sex_column), table)))
    source.check_age((age + years_per(unit) * np.where(outcome.failed, outcome.upper, outcome.lower)).max())
    return Background.of(Mortality(source, age, sex, years_per(unit)), outcome)
