"""Independent jobs, in order, on any number of workers, and a bar for their progress."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import TypeAlias, TypeVar

from outlive.errors import Option, OutliveError

Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of jobs done, and their total."""

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def parallel_map(
    work: Callable[[_Job], _Result],
    jobs: Sequence[_Job],
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> list[_Result]:
    """Do each job through joblib, whose `parallel_config` picks the backend and the default `n_jobs`.

    >>> parallel_map(abs, [-1, 2])
    [1, 2]
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise OutliveError(
            Option("n_jobs"), f" must be a number of workers, or -1 for one per core, not {n_jobs!r}."
        )
    outcomes: Iterable[_Result] = map(work, jobs)
    # Until joblib has been imported, nobody can have configured it.
    if len(jobs) > 1 and n_jobs != 1 and (n_jobs is not None or "joblib" in sys.modules):
        from joblib import Parallel, delayed

        outcomes = Parallel(n_jobs=n_jobs, return_as="generator")(delayed(work)(job) for job in jobs)
    results = []
    for outcome in outcomes:
        results.append(outcome)
        if progress is not None:
            progress(len(results), len(jobs))
    return results


@contextmanager
def progress_bar(label: str, wanted: bool = True) -> Iterator[Progress | None]:
    """A callback that draws a bar, if standard error is a terminal. The bar is cleared at the end."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
