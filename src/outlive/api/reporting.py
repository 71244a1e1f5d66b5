"""A comparison's report."""

import os
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from outlive.api.population import Population, cohort_of
from outlive.appraisal.base_case import Choice
from outlive.arguments import number_vector, yearly_rate
from outlive.errors import OutliveError
from outlive.io.writing import destination, write_whole
from outlive.parallel import Progress, progress_bar
from outlive.selection.grouped import GroupedRanking


class Reporting:
    """A comparison's report."""

    study: GroupedRanking

    def report(
        self,
        path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        *,
        model: Choice = None,
        horizon: float | None = None,
        time_unit: str | None = None,
        cycle: float | str | None = None,
        discount: float | None = None,
        population: Population | None = None,
        times: ArrayLike | None = None,
        external: object = None,
        resamples: int = 200,
        seed: int | None = 0,
        n_jobs: int | None = None,
        progress: Progress | None = None,
        title: str | None = None,
    ) -> Path:
        """Write the report as .html or .docx, or a list of such files from one computation. Return the first.

        It opens with the life-years that `workbook` does, given the same `model`, `horizon`, `cycle`, `discount`
        and `population`.

        `times` and `external` are those of `landmarks`, and the other options those of `check`; `resamples=0`
        skips the bootstraps. `time_unit` names the data's unit, and converts nothing. In a terminal there is
        a progress bar, unless `progress` is given.

        >>> import outlive as ol
        >>> models = ol.compare("Surv(time, event)", ol.dataset("colon"), by="arm")
        >>> models.report(["colon.html", "colon.docx"], time_unit="days")  # doctest: +SKIP
        """
        from outlive.output.report.build import FORMATS, rendered
        from outlive.output.report.context import Request

        paths = path if isinstance(path, Sequence) and not isinstance(path, str) else [path]
        if not paths or not all(isinstance(each, str | os.PathLike) for each in paths):
            raise OutliveError('Name the report\'s file, as in "report.html" or "report.docx".')
        targets = [destination(each, FORMATS) for each in paths]
        at = None if times is None else number_vector(times, "times")
        request = Request(
            targets[0].name,
            horizon,
            time_unit,
            cohort_of(population),
            at,
            external,
            resamples,
            seed or 0,
            title,
            model,
            cycle,
            yearly_rate(discount),
        )
        with progress_bar("Bootstrapping", wanted=progress is None and resamples != 0) as bar:
            suffixes = [target.suffix.casefold() for target in targets]
            contents = rendered(self.study, request, suffixes, n_jobs, progress or bar)
        for target, suffix in zip(targets, suffixes, strict=True):
            write_whole(target, contents[suffix])
        return targets[0]
