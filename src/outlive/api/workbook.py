"""A comparison's workbook."""

import os
from pathlib import Path

from outlive.api.life_years import LifeYearsResult, base_case
from outlive.api.population import Population
from outlive.appraisal.base_case import Choice
from outlive.curves.draws import DRAWS
from outlive.errors import OutliveError
from outlive.io.writing import destination, write_whole
from outlive.selection.grouped import GroupedRanking


class Exporting:
    """A comparison's workbook."""

    study: GroupedRanking

    def life_years(
        self,
        *,
        model: Choice = None,
        horizon: float | None = None,
        time_unit: str | None = None,
        cycle: float | str | None = None,
        discount: float | None = None,
        population: Population | None = None,
        draws: int = DRAWS,
        seed: int | None = None,
    ) -> LifeYearsResult:
        """Each arm's life-years and its gain over the comparator, as the report and the workbook give them.

        The options are those of `workbook`.

        >>> import outlive as ol
        >>> models = ol.compare("Surv(time, event)", ol.dataset("colon"), "lognormal", by="arm", time_unit="days")
        >>> models.life_years(horizon=3652).table.set_index("arm")["gain"].round(1).to_dict()
        {'Lev': 0.1, 'Lev_5FU': 1.0, 'Obs': nan}
        """
        base = base_case(self.study, model, horizon, time_unit, cycle, discount, population, draws, seed)
        if not base.arms:
            raise OutliveError("No model is ranked, so there are no life-years. See the notes in the table.")
        return LifeYearsResult(base)

    def workbook(
        self,
        path: str | os.PathLike[str],
        *,
        model: Choice = None,
        horizon: float | None = None,
        time_unit: str | None = None,
        cycle: float | str | None = None,
        discount: float | None = None,
        population: Population | None = None,
        draws: int = DRAWS,
        seed: int | None = None,
    ) -> Path:
        """Write an Excel workbook in which every survival curve is a live formula, and return its path.

        It opens on `model`, a name or a dict by arm, or else on the family with the lowest AIC summed over the arms.
        `horizon` and `cycle` are in the data's unit; `cycle` may also be text such as "3 weeks". They default
        to five times the longest follow-up and, where that suits, a month. `discount` is a yearly share.
        `population` is a floor on the hazard or, for relative survival, is added to it. Draw j is row j of
        `fit.curve(draws=draws, seed=seed).samples(times)`, counting from 1.

        >>> import outlive as ol, tempfile
        >>> models = ol.compare("Surv(futime, fustat) ~ rx", ol.dataset("ovarian"), "weibull")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     models.workbook(f"{folder}/model.xlsx", time_unit="days", cycle="1 year", discount=0.035).name
        'model.xlsx'
        """
        from outlive.output.workbook.build import build
        from outlive.output.workbook.contents import Contents

        target = destination(path, [".xlsx"])
        base = base_case(self.study, model, horizon, time_unit, cycle, discount, population, draws, seed)
        return write_whole(target, build(Contents.of(base)))
