"""One order of the models for all groups, and the few that are worth drawing."""

from collections.abc import Collection, Sequence

from outlive.selection.ranking import Ranking

MOST_DRAWN, SHORTLIST = 8, 6
"""Up to `MOST_DRAWN` models are all drawn. More are cut to `SHORTLIST`, unless more lead or are chosen."""


def summed_order(rankings: Sequence[Ranking]) -> list[str]:
    """Every model: those that are ranked in the most groups first, and among them by summed criterion."""
    values: dict[str, list[float]] = {each.model: [] for ranking in rankings for each in ranking.ordered}
    for ranking in rankings:
        for model, value in ranking.values().items():
            values[model].append(value)
    return sorted(values, key=lambda model: (-len(values[model]), round(sum(values[model]), 6)))


def shortlist(rankings: Sequence[Ranking], chosen: Collection[str] = ()) -> set[str]:
    """Each group's leader and the chosen models, then those that rank highest in any group."""
    order = summed_order(rankings)
    if len(order) <= MOST_DRAWN:
        return set(order)
    ranks = [ranking.ranks() for ranking in rankings]
    kept = {ranking.best.model for ranking in rankings if ranking.ranked} | (set(chosen) & set(order))
    others = [model for model in order if model not in kept]
    others.sort(key=lambda model: min(own.get(model, len(order)) for own in ranks))
    return kept | set(others[: max(SHORTLIST - len(kept), 0)])
