"""`outlive demo`."""

from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files
from itertools import count
from pathlib import Path

import pandas as pd

from outlive.api.compare import compare
from outlive.api.population import Population
from outlive.cli.display import render
from outlive.cli.terminal import emit
from outlive.io.life_tables import life_table
from outlive.io.read import dataset
from outlive.io.writing import check_outputs, write_whole

_TITLE = "outlive demo: survival after surgery for colon cancer"
_RESAMPLES = 100


def run() -> None:
    """Print the comparison of the colon trial's arms, and write its report and a plan in the current folder."""
    plan = (files(__package__) / "demo.toml").read_bytes()
    target = _free_path(".html", lambda start: f"<title>{_TITLE}</title>".encode() in start)
    plan_target = _free_path(".toml", lambda start: start == plan)
    check_outputs([target, plan_target], ())
    colon = dataset("colon")
    colon["arm"] = pd.Categorical(colon["arm"], ["Obs", "Lev", "Lev_5FU"])
    result = compare("Surv(time, event)", colon, by="arm", time_unit="days", output_unit="years")
    result = replace(result, study=replace(result.study, call="outlive demo"))
    emit(f"{render(result.summary())}\n\n")
    population = Population(life_table("us"), age=60, female=0.48)
    result.report(
        target, horizon=40, discount=0.035, population=population, resamples=_RESAMPLES, title=_TITLE
    )
    write_whole(plan_target, plan)
    emit(
        f"Wrote the report to {target.absolute()}\n"
        f"Wrote a plan for a whole appraisal. Try: outlive run {plan_target} --workbook model.xlsx\n"
        "For your own data, see: outlive compare --help\n"
    )


def _free_path(suffix: str, is_own: Callable[[bytes], bool]) -> Path:
    """The first name that is free, or whose file starts as an earlier demo's does."""
    names = (Path(f"outlive-demo{'' if n == 1 else f'-{n}'}{suffix}") for n in count(1))
    return next(
        path for path in names if not path.is_symlink() and (not path.exists() or is_own(_start(path)))
    )


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(8192)
    except OSError:
        return b""
