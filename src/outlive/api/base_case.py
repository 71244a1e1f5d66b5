"""The options that life-years, the report and the workbook share, so that they show one set of numbers."""

from typing import TypedDict

from outlive.api.population import Population, cohort_of
from outlive.appraisal.base_case import BaseCase, Choice
from outlive.arguments import yearly_rate
from outlive.curves.draws import DRAWS
from outlive.errors import unknown
from outlive.selection.grouped import GroupedRanking


class BaseCaseOptions(TypedDict, total=False):
    """None means the same as leaving one out."""

    model: Choice
    horizon: float | None
    time_unit: str | None
    cycle: float | str | None
    discount: float | None
    population: Population | None
    draws: int | None
    seed: int | None


CHOICE = "A model's name, or a dict of names by arm. By default, the lowest criterion summed over the arms."


def base_case(study: GroupedRanking, options: BaseCaseOptions) -> BaseCase:
    """Each arm's life-years under the options."""
    for name in options.keys() - BaseCaseOptions.__annotations__:
        raise unknown("option", name, BaseCaseOptions.__annotations__)
    draws = options.get("draws")
    return BaseCase.of(
        study,
        options.get("model"),
        options.get("horizon"),
        options.get("time_unit"),
        options.get("cycle"),
        yearly_rate(options.get("discount")),
        cohort_of(options.get("population")),
        DRAWS if draws is None else draws,
        options.get("seed"),
    )
