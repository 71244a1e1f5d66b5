"""Competing risks: a ranking of each cause's hazard, with the other causes censored."""

from collections.abc import Mapping
from dataclasses import replace

from outlive.selection.grouped import GroupedRanking

CAUSE_CAUTION = (
    "Each model is of one cause's hazard, with the other causes censored. One such model alone does not give the"
    " chance of its cause, or the time lived: those need every cause's model, joined by ol.multistate."
)


def by_cause(column: str, studies: Mapping[str, GroupedRanking]) -> GroupedRanking:
    """Comparisons of the same patients as one, whose first `by` is the cause. It is never taken for an arm."""
    first = next(iter(studies.values()))
    rankings = tuple(
        replace(
            ranking,
            key=(cause, *ranking.key),
            label=", ".join(filter(None, [f"{column}={cause}", ranking.label])),
        )
        for cause, study in studies.items()
        for ranking in study.rankings
    )
    return replace(
        first,
        rankings=rankings,
        by=(column, *first.by),
        endpoints=(column, *first.endpoints),
        subjects=first.subjects or sum(ranking.n for ranking in first.rankings),
    )
