"""A comparison's report."""

import os
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from outlive.selection.parallel import Progress
from outlive.selection.study import Study


class Reporting:
    """A comparison's report."""

    study: Study

    def report(
        self,
        path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        *,
        horizon: float | None = None,
        time_unit: str | None = None,
        population: object = None,
        times: ArrayLike | None = None,
        external: object = None,
        resamples: int = 200,
        seed: int = 0,
        n_jobs: int | None = None,
        progress: Progress | None = None,
        title: str | None = None,
    ) -> Path:
        """Write the report as .html or .docx, or several from one computation, and return the first path."""
        raise NotImplementedError
