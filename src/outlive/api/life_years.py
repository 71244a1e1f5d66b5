"""A comparison's life-years, which its report and its workbook both open with."""

from dataclasses import dataclass

import pandas as pd

from outlive.api.population import Population, cohort_of
from outlive.appraisal.base_case import BaseCase, Choice
from outlive.appraisal.settings import Settings
from outlive.arguments import yearly_rate
from outlive.output.summary import Printable, Summary, Table
from outlive.selection.grouped import GroupedRanking


@dataclass(frozen=True, eq=False, repr=False)
class LifeYearsResult(Printable):
    """The result of `life_years`, with `table` and `notes`."""

    base: BaseCase

    @property
    def table(self) -> pd.DataFrame:
        """A row for each scenario ("Base case", then "Model average") and arm, undiscounted and discounted."""
        return self.base.table()

    @property
    def notes(self) -> tuple[str, ...]:
        """What was applied, and what the numbers describe."""
        return tuple(self.base.notes)

    def summary(self) -> Summary:
        """The table, undiscounted and then discounted, and what was applied."""
        names = {"gain_lower": "lower", "gain_upper": "upper", "comparator": "over"}
        columns = [
            "arm",
            "model",
            "estimate",
            "lower",
            "upper",
            "gain",
            "gain_lower",
            "gain_upper",
            "comparator",
        ]
        decimals = dict.fromkeys(["estimate", "lower", "upper", "gain"], 2)
        tables = [
            Table(
                rows[columns].dropna(axis=1, how="all").rename(columns=names),
                "Discounted" if discounted else "",
                decimals,
            )
            for discounted, rows in self.table.groupby("discounted")
        ]
        return Summary(f"{self.base.settings.mean_heading}, with 95% limits", (), tables, self.notes)


def base_case(
    study: GroupedRanking,
    model: Choice,
    horizon: float | None,
    time_unit: str | None,
    cycle: float | str | None,
    discount: float | None,
    population: Population | None,
    draws: int,
    seed: int | None,
) -> BaseCase:
    """The base case of the options that `life_years`, `report` and `workbook` share."""
    settings = Settings.of(
        study, horizon, time_unit, cycle, yearly_rate(discount), cohort_of(population), draws, seed
    )
    return BaseCase.of(study, settings, model)
