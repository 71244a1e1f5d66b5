"""A clock that runs forward against one that resets, for each transition out of a later state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from outlive.data.clocks import CLOCKS, ClockGroups
from outlive.data.transitions import move_name
from outlive.estimation.plan import Plan
from outlive.formula.values import label
from outlive.selection.grouped import APPROXIMATE, GroupedRanking, rank_groups
from outlive.selection.ranking import RANK_CAUTION, Ranking, structure_lead

SAME_EVENTS = (
    "Both clocks give a likelihood of the same events in the same time at risk, so their criteria can be compared."
    " The forward clock counts from the start of follow-up, and the reset clock from entering the state."
)
_COLUMNS = ("transition", "model", "clock", "k", "loglik", "aic", "bic", "delta_aic", "rank")


@dataclass(frozen=True, eq=False)
class ClockRanking:
    """Each family ranked twice, as "weibull (forward)" and "weibull (reset)". The last `by` is the transition."""

    study: GroupedRanking

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each group, transition, family and clock, best first."""
        rows = [
            [
                *ranking.key,
                *(each.family, each.structure, np.nan if each.k is None else each.k, each.loglik),
                *(each.criteria.get(name, np.nan) for name in ("aic", "bic")),
                *(found.get(each.model, np.nan) for found in (ranking.deltas(), ranking.ranks())),
            ]
            for ranking in self.study.rankings
            for each in ranking.ordered
        ]
        by = [f"{name} (by)" if name in _COLUMNS else name for name in self.study.by[:-1]]
        return pd.DataFrame(rows, columns=[*by, *_COLUMNS])

    @property
    def notes(self) -> tuple[str, ...]:
        """Notes on the data, which clock leads in each group, and why any fit has no rank."""
        notes = list(self.study.notes)
        for ranking in self.study.rankings:
            if ranking.reason:
                notes.append(f"{ranking.label}: not fitted. {ranking.reason}")
                continue
            notes += [structure_lead(ranking, CLOCKS, "clocks")] if ranking.ranked else []
            notes += [
                f"{ranking.label}: {each.model}: {' '.join(each.notes)}"
                for each in ranking.ordered
                if each.status != "converged"
            ]
        robust = any(ranking.robust for ranking in self.study.rankings)
        return (*notes, SAME_EVENTS, *([APPROXIMATE] if robust else []), RANK_CAUTION)


def rank_clocks(plan: Plan, groups: ClockGroups) -> ClockRanking:
    """Fit the plan's families under both clocks, and rank them together."""
    by = groups.forward.by[:-2]
    pairs = zip(*(rank_groups(plan, each, None, None) for each in groups), strict=True)
    rankings = tuple(_together(by, *pair) for pair in pairs)
    return ClockRanking(GroupedRanking(rankings, (*by, "transition"), groups.forward.notes))


def _together(by: Sequence[str], forward: Ranking, reset: Ranking) -> Ranking:
    *key, source, target = forward.key
    move = move_name(label(source), label(target))
    candidates = tuple(
        replace(each, model=f"{each.model} ({clock})", structure=clock, family=each.model)
        for pair in zip(forward.candidates, reset.candidates, strict=True)
        for clock, each in zip(CLOCKS, pair, strict=True)
    )
    name = ", ".join([*(f"{name}={label(value)}" for name, value in zip(by, key, strict=True)), move])
    return replace(forward, candidates=candidates, key=(*key, move), label=name)
