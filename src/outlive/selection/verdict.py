"""What a ranking does and does not say, in plain words."""

from outlive.errors import listing
from outlive.selection.ranking import Ranking

WEAK_LEAD = 2.0
CAUTION = (
    "A criterion ranks these candidates; it does not show that any of them fits well, or extrapolates well."
)


def rivals(ranking: Ranking) -> list[str]:
    """The other models within 2 points of the first."""
    return [model for model, delta in list(ranking.deltas().items())[1:] if delta < WEAK_LEAD]


def criteria_disagree(ranking: Ranking, criterion: str, other: str) -> tuple[str, str] | None:
    """The models that two criteria put first, if they differ."""
    first, ranks = next(iter(ranking.values(criterion)), None), ranking.ranks(other)
    return None if first is None or ranks[first] == 1 else (first, next(iter(ranks)))


def verdict(ranking: Ranking) -> list[str]:
    """Which model leads, whether the lead is weak, and whether the criteria disagree."""
    deltas, name = list(ranking.deltas().items()), ranking.criterion.upper()
    if not deltas:
        return [ranking.reason or "Each model failed or has only a degenerate limit, so none is ranked."]
    first, close = deltas[0][0], rivals(ranking)
    if len(deltas) == 1:
        sentences = [f"Only {first} is ranked."]
    elif close:
        sentences = [
            f"{first} has the lowest {name}, but its lead is weak: {listing(close)} "
            f"{'is' if len(close) == 1 else 'are'} within {WEAK_LEAD:g} points, so the data hardly tell them apart."
        ]
    else:
        sentences = [f"{first} has the lowest {name}, {deltas[1][1]:.1f} points below {deltas[1][0]}."]
    if split := criteria_disagree(ranking, "aic", "bic"):
        sentences.append(f"AIC and BIC disagree: AIC prefers {split[0]}, and BIC prefers {split[1]}.")
    if ranking.criterion == "dic" and (split := criteria_disagree(ranking, "dic", "looic")):
        sentences.append(
            f"DIC and PSIS-LOO disagree: DIC prefers {split[0]}, and PSIS-LOO prefers {split[1]}."
        )
    return sentences
