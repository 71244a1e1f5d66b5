"""Averages over models: `cmp.average` and `ol.average`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from outlive.api.curve import Adjusting, Curve, HasCurve, as_curve
from outlive.api.modelled import Modelled
from outlive.curves.curve import CurveDraws
from outlive.curves.draws import Draws
from outlive.data.profiles import Profiles
from outlive.errors import OutliveError, listing
from outlive.estimation.estimate import Estimate
from outlive.output.summary import Printable, Summary, Table
from outlive.selection.arms import estimate_of
from outlive.selection.averaging import adjusted_average, averaged, model_weights, shares
from outlive.selection.grouped import GroupedRanking
from outlive.selection.ranking import Ranking

_MEANING = (
    "Survival is the weighted mean of the models', and intervals include their disagreement. Weights reflect"
    " fit within the follow-up only. The mean is infinite if that of any model with a weight is."
)


class Averaging:
    """A comparison's average."""

    study: GroupedRanking

    def average(
        self,
        weights: str | Mapping[str, float] | None = None,
        newdata: object = None,
        *,
        draws: int | None = None,
        seed: int | None = None,
    ) -> "Average":
        """Average the models by "aic", "bic", "dic" or a dict of weights; by default, the table's weights.

        `newdata` sets the profiles that the average predicts for when it is given no others.
        """
        ranking, *others = self.study.rankings
        if others:
            key = ranking.key if len(ranking.key) > 1 else ranking.key[0]
            raise OutliveError(
                f"Each group of {listing(self.study.by)} has its own weights. Pick one first, as in"
                f" .groups[{key!r}].average()."
            )
        average = Average(ranking, model_weights(ranking, weights), None, draws, seed)
        average._draws(None, None)
        return average if newdata is None else replace(average, _newdata=average._profiles(newdata))


@dataclass(frozen=True, eq=False, repr=False)
class Average(Modelled, Adjusting, Printable):
    """Predicts like a fit. For one profile it can also be adjusted and plotted, like a curve.

    >>> import outlive as ol
    >>> cmp = ol.compare("Surv(futime, fustat) ~ 1", ol.dataset("ovarian"), ["exponential", "lognormal"])
    >>> cmp.average().survival([1000], level=None).round(3)
         time  estimate
    0  1000.0      0.46
    """

    _ranking: Ranking
    _weights: Mapping[str, float]
    _newdata: list[Profiles] | None
    _count: int | None
    _seed: int | None

    @property
    def weights(self) -> dict[str, float]:
        """Each model's weight. They sum to 1."""
        return dict(self._weights)

    @property
    def _estimates(self) -> Sequence[Estimate]:
        return [estimate_of(self._ranking.find(model)) for model in self._weights]

    @property
    def _title(self) -> str:
        return "Model average"

    def _pooled(self, curves: Sequence[CurveDraws]) -> CurveDraws:
        return averaged(curves, list(self._weights.values()))

    def _draws(self, count: int | None, seed: int | None) -> list[Draws]:
        return super()._draws(self._count if count is None else count, self._seed if seed is None else seed)

    def _profiles(self, newdata: object) -> list[Profiles]:
        return self._newdata if newdata is None and self._newdata else super()._profiles(newdata)

    def summary(self) -> Summary:
        """The weights."""
        table = pd.DataFrame({"model": list(self._weights), "weight": list(self._weights.values())})
        return Summary(
            self._title, [self._sample.formula], [Table(table, decimals={"weight": 3})], [_MEANING]
        )


def average(curves: Sequence[HasCurve], weights: Sequence[float] | None = None) -> Curve:
    """The average of any curves, such as adjusted ones, with equal weights unless given."""
    if not isinstance(curves, Sequence) or not curves:
        raise OutliveError("Give a list of curves. For a comparison's models, use its .average().")
    members = [as_curve(curve, "Each one") for curve in curves]
    given = shares([1.0] * len(members) if weights is None else list(weights))
    if len(given) != len(members):
        raise OutliveError(f"Give a weight for each of the {len(members)} curves, not {len(given)}.")
    kept = [(member, share) for member, share in zip(members, given, strict=True) if share]
    step = f"Average of {listing(f'{member.name} ({share:.0%})' for member, share in kept)}"
    pooled = adjusted_average([member._curve for member, _ in kept], [share for _, share in kept], step)
    first = kept[0][0]
    if all(member._profile.equals(first._profile) and _same_rows(member, first) for member, _ in kept):
        return replace(first, _curve=pooled, _title="Average")
    return Curve(pooled, "Average", first._sample)


def _same_rows(one: Curve, other: Curve) -> bool:
    return one._sample.difference_from(other._sample) is None
