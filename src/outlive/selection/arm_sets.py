"""Which arms are shown, and when few are at risk in them."""

import numpy as np

from outlive.estimation.smooth_hazard import FEW_AT_RISK
from outlive.selection.arms import Arm, all_arms, on_common_windows
from outlive.selection.study import GroupedRanking

MOST_ARMS = 24


def shown_arms(study: GroupedRanking) -> tuple[list[Arm], bool]:
    """The arms, and whether the formula's categories were too many and so were pooled in each group."""
    members = all_arms(study)
    groups = {arm.ranking: arm for arm in members}
    if len(members) <= max(MOST_ARMS, len(groups)):
        return members, False
    return on_common_windows(study, [_whole(study, arm) for arm in groups.values()]), True


def _whole(study: GroupedRanking, arm: Arm) -> Arm:
    places = {sample: np.arange(len(sample)) for sample in arm.places}
    return Arm(
        arm.ranking.label or "All",
        arm.ranking,
        arm.source,
        places,
        {name: arm.values[name] for name in study.by},
    )


def sparse_spans(arm: Arm) -> list[tuple[float, float]]:
    """The stretches of follow-up during which fewer than ten are at risk."""
    edges = np.linspace(arm.start, arm.empirical.end, 1001)
    sparse = arm.empirical.at_risk.people((edges[1:] + edges[:-1]) / 2) < FEW_AT_RISK
    changes = edges[np.flatnonzero(np.diff(np.r_[False, sparse, False]))].tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
