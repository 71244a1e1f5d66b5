"""A comparison's workbook."""

import os
from pathlib import Path

from outlive.api.population import Population, cohort_of
from outlive.arguments import yearly_rate
from outlive.curves.normals import DRAWS
from outlive.output.writing import destination, write_whole
from outlive.selection.study import Study


class Exporting:
    """A comparison's workbook."""

    study: Study

    def workbook(
        self,
        path: str | os.PathLike[str],
        *,
        horizon: float | None = None,
        time_unit: str | None = None,
        cycle: float | str | None = None,
        discount: float | None = None,
        population: Population | None = None,
        draws: int = DRAWS,
        seed: int | None = None,
    ) -> Path:
        """Write an Excel workbook in which every survival curve is a live formula, and return its path.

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
        from outlive.output.workbook.settings import Settings

        target = destination(path, [".xlsx"])
        cohort, rate = cohort_of(population), yearly_rate(discount)
        settings = Settings.of(self.study, horizon, time_unit, cycle, rate, cohort, draws, seed)
        return write_whole(target, build(Contents.of(self.study, settings)))
