"""`ol.compare_clocks`."""

from collections.abc import Sequence
from typing import Unpack

from outlive.api.docstrings import documented
from outlive.api.fit import FitOptions, sort_options
from outlive.api.results import Result
from outlive.data.clocks import clock_groups
from outlive.errors import OutliveError
from outlive.families.names import Models, find_families
from outlive.output.printed import clocks_summary
from outlive.selection.clocks import rank_clocks

_UNUSED = ("background", "age", "sex", "truncation", "zero_time", "priors", "evidence", "draws", "seed")


@documented(
    rows="Transition rows from ol.transitions, or in mstate's layout.",
    models='"standard", "splines", "all", a name or an object, or a list of any of these.',
    by="A column, or a list of them, in each of whose groups the models are fitted apart.",
    method='Only "mle".',
    **dict.fromkeys(_UNUSED, "Not for a comparison of clocks."),
)
def compare_clocks(
    rows: object,
    models: Models = "standard",
    by: str | Sequence[str] | None = None,
    **options: Unpack[FitOptions],
) -> Result:
    """Rank every family under a forward and a reset clock, for each move out of a state entered after time 0.

    Both likelihoods are of the same events. A criterion ranks them; it never certifies one.

    Returns a result with `table` and `notes`.

    >>> ol.compare_clocks(rows, ["weibull", "lognormal"]).table[["transition", "model", "clock", "rank"]].head(1)
               transition      model    clock  rank
    0  progressed to dead  lognormal  forward     1
    """
    plan, reading = sort_options(find_families(models), rows, options)
    if plan.sampling is not None:
        raise OutliveError("The clocks are ranked by maximum likelihood. Leave out method.")
    found = rank_clocks(plan, clock_groups(rows, by, reading))
    return Result(found.table, found.notes, clocks_summary(found))
