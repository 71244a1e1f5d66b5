"""Which arms are shown, and which are set against each other."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from outlive.estimation.smooth_hazard import FEW_AT_RISK
from outlive.selection.arms import Arm, arms_of, fitted_rankings
from outlive.selection.study import Study

MOST_ARMS = 24
_CONTROLS = ("control", "placebo", "obs", "observation", "soc", "standard of care", "bsc")


def shown_arms(study: Study) -> tuple[list[Arm], bool]:
    """The arms, and whether the formula's categories were too many and so were pooled in each group."""
    groups = [arms_of(ranking) for ranking in fitted_rankings(study)]
    if sum(map(len, groups)) <= max(MOST_ARMS, len(groups)):
        return [arm for group in groups for arm in group], False
    return [_whole(group[0]) for group in groups], True


def _whole(arm: Arm) -> Arm:
    places = {sample: np.arange(len(sample)) for sample in arm.places}
    return Arm(arm.ranking.label or "All", arm.ranking, arm.source, places)


def rival_arms(study: Study, arms: Sequence[Arm]) -> tuple[str | None, list[list[Arm]]]:
    """The column that is taken for the treatment, and each set of arms to compare, its reference first.

    The formula's categories are compared within each group. Without any, the last `by` column is the
    treatment, and a group that is named like a control is the reference.
    """
    within = len({arm.ranking for arm in arms}) < len(arms)
    sets = defaultdict(list)
    for arm in arms if within else sorted(arms, key=lambda arm: not _is_control(arm)):
        sets[arm.ranking if within else arm.ranking.key[:-1]].append(arm)
    rivals = [members for members in sets.values() if len(members) > 1]
    if not (rivals and within):
        return study.by[-1] if rivals else None, rivals
    profiles = rivals[0][0].source.default_profiles().frame
    return next((str(name) for name, column in profiles.items() if column.nunique() > 1), None), rivals


def _is_control(arm: Arm) -> bool:
    return any(str(value).strip().casefold() in _CONTROLS for value in arm.ranking.key[-1:])


def sparse_spans(arm: Arm) -> list[tuple[float, float]]:
    """The stretches of follow-up during which fewer than ten are at risk."""
    edges = np.linspace(arm.start, arm.empirical.end, 1001)
    sparse = arm.empirical.at_risk((edges[1:] + edges[:-1]) / 2) < FEW_AT_RISK
    changes = edges[np.flatnonzero(np.diff(np.r_[False, sparse, False]))].tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
