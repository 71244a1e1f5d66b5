"""A comparison's workbook."""

import os
from pathlib import Path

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
        cycle: float | None = None,
        discount: float | None = None,
        population: object = None,
        draws: int = 1000,
        seed: int | None = None,
    ) -> Path:
        """Write an Excel workbook in which every survival curve is a live formula, and return its path."""
        raise NotImplementedError
