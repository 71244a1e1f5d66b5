"""`outlive demo`."""

from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd

from outlive.api.compare import compare
from outlive.api.population import Population
from outlive.cli.display import render
from outlive.cli.terminal import emit
from outlive.io.life_tables import life_table
from outlive.io.read import dataset
from outlive.io.writing import check_outputs

_TITLE = "outlive demo: survival after surgery for colon cancer"
_RESAMPLES = 100


def run() -> None:
    """Print the comparison of the colon trial's arms, and write its report in the current folder."""
    target = _report_path()
    check_outputs([target], ())
    colon = dataset("colon")
    colon["arm"] = pd.Categorical(colon["arm"], ["Obs", "Lev", "Lev_5FU"])
    result = compare("Surv(time, event)", colon, by="arm", time_unit="days", output_unit="years")
    result = replace(result, study=replace(result.study, call="outlive demo"))
    emit(f"{render(result.summary())}\n\n")
    population = Population(life_table("us"), age=60, female=0.48)
    result.report(
        target, horizon=40, discount=0.035, population=population, resamples=_RESAMPLES, title=_TITLE
    )
    emit(f"Wrote the report to {target.absolute()}\nFor your own data, see: outlive compare --help\n")


def _report_path() -> Path:
    """The first name that is free, or that holds an earlier demo's report."""
    names = (Path("outlive-demo.html" if n == 1 else f"outlive-demo-{n}.html") for n in count(1))
    return next(path for path in names if not path.is_symlink() and (not path.exists() or _is_own(path)))


def _is_own(path: Path) -> bool:
    try:
        with path.open("rb") as page:
            return f"<title>{_TITLE}</title>".encode() in page.read(4096)
    except OSError:
        return False
