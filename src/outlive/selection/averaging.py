"""Model averaging: the weights, and the curve that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from outlive.curves.curve import Curve
from outlive.curves.mixtures import Interleaved, Mixture
from outlive.curves.normals import stream_of
from outlive.errors import OutliveError
from outlive.estimation.estimate import Estimate
from outlive.selection.ranking import Ranking


def shares(weights: Sequence[object]) -> list[float]:
    """Given weights, scaled to sum to 1."""
    numbers = [float(each) if isinstance(each, Real) else np.nan for each in weights]
    if not (all(0 <= each < np.inf for each in numbers) and sum(numbers) > 0):
        raise OutliveError(f"Weights must be numbers of 0 or more, and not all 0, not {list(weights)}.")
    return [each / sum(numbers) for each in numbers]


def model_weights(ranking: Ranking, weights: str | Mapping[str, float] | None = None) -> dict[str, float]:
    """Each model's positive weight: from a criterion (by default the table's), or as given."""
    if isinstance(weights, Mapping):
        candidates = [ranking.find(name) for name in weights]
        found = dict.fromkeys((each.model for each in candidates), 0.0)
        for candidate, share in zip(candidates, shares(list(weights.values())), strict=True):
            if share and not candidate.ranked:
                raise OutliveError(f"{candidate.model} has no regular maximum, so it cannot have a weight.")
            found[candidate.model] += share
    else:
        found = ranking.weights(weights) or {ranking.best.model: 1.0}
    return {model: share for model, share in found.items() if share > 0}


def estimate_of(ranking: Ranking, model: str) -> Estimate:
    """A candidate's parametric fit."""
    estimate = ranking.find(model).estimate
    if estimate is None:
        raise OutliveError(f"{model} is not a parametric fit, so it has no curve to average. Use ol.compare.")
    return estimate


def averaged(curves: Sequence[Curve], weights: Sequence[float]) -> Curve:
    """S = Σ w S_j. Each draw follows one of the curves, so that intervals include their disagreement.

    Profiles of the same fits follow the same model in each draw, and so keep their correlation.
    """
    kept = [(curve, weight) for curve, weight in zip(curves, weights, strict=True) if weight > 0]
    joint, members = kept[0][0], []
    for curve, _ in kept:
        joint, paired = joint.joined(curve)
        members.append(paired)
    profiles = joint.estimate.width
    count = joint.draws.width // profiles
    streams = sorted(source.draws.stream for source in joint.sources.values())
    order = np.random.default_rng(stream_of(streams)).permutation(count)
    total = np.cumsum([weight for _, weight in kept])
    runs = np.split(order, np.rint(count * total[:-1] / total[-1]).astype(int))
    parts = [member.draws.take(run) for member, run in zip(members, runs, strict=True) if len(run)]
    places = [np.add.outer(count * np.arange(profiles), run).ravel() for run in runs if len(run)]
    return replace(
        joint,
        estimate=Mixture([member.estimate for member in members], [np.array([weight]) for _, weight in kept]),
        draws=Interleaved(parts, places),
    )
