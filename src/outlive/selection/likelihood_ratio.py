"""The likelihood-ratio test."""

from typing import NamedTuple

from scipy.special import chdtrc

from outlive.errors import OutliveError
from outlive.estimation.cox.fit import CoxEstimate
from outlive.estimation.estimate import Estimate
from outlive.estimation.sandwich import needs_sandwich
from outlive.selection.comparable import check_comparable, sample_of
from outlive.selection.nesting import boundaries_between, spans


class LikelihoodRatio(NamedTuple):
    """2 (larger loglik - smaller loglik), and what to know of it."""

    statistic: float
    df: int
    p_value: float
    notes: tuple[str, ...]


def likelihood_ratio(smaller: Estimate | CoxEstimate, larger: Estimate | CoxEstimate) -> LikelihoodRatio:
    """Refer the statistic to chi-square(df) or, for a null on an boundary, to an equal mixture with df - 1."""
    check_comparable({"the smaller": smaller, "the larger": larger})
    if needs_sandwich(sample_of(smaller)) or needs_sandwich(sample_of(larger)):
        raise OutliveError(
            "A likelihood-ratio test does not hold under weights or clusters. Use the robust limits."
        )
    df = _count(larger) - _count(smaller)
    boundaries = _boundaries(smaller, larger) if df > 0 else None
    if boundaries is None:
        if df < 0 and _boundaries(larger, smaller) is not None:
            raise OutliveError(
                "The second model is nested in the first. Give the smaller first: lrt(smaller, larger)."
            )
        raise OutliveError(
            "The first model is not nested in the second with fewer parameters, as far as their families, fixed"
            " values and covariates (row by row) show, so there is no likelihood-ratio test. Use rank."
        )
    statistic, notes = 2 * (larger.loglik - smaller.loglik), []
    if statistic < -1e-5:
        raise OutliveError("The larger model's maximum is below the smaller's, so it is only a local one.")
    statistic = statistic if statistic > 1e-7 else 0.0
    p_value = float(chdtrc(df, statistic))
    if boundaries:
        p_value = (p_value + (float(chdtrc(df - 1, statistic)) if df > 1 else float(statistic == 0))) / 2
        notes.append(
            f"The null lies on an boundary, so p is from an equal mixture of chi-squares on {df - 1} and {df} df."
        )
    if statistic and any(
        isinstance(each, Estimate) and each.status == "boundary" for each in (smaller, larger)
    ):
        notes.append("A fit has no regular maximum, so the p-value is only a rough guide.")
    return LikelihoodRatio(statistic, df, p_value, tuple(notes))


def _count(estimate: Estimate | CoxEstimate) -> int:
    return estimate.model.k if isinstance(estimate, Estimate) else len(estimate.coefficients)


def _boundaries(smaller: Estimate | CoxEstimate, larger: Estimate | CoxEstimate) -> int | None:
    """The number of boundaries on which the null lies, or None if it is not nested."""
    if not (isinstance(smaller, Estimate) and isinstance(larger, Estimate)):
        return 0 if spans(sample_of(larger).design, sample_of(smaller).design) else None
    backgrounds = [each.model.sample.background for each in (smaller, larger)]
    hazards = [None if each is None else sorted(each.hazard.tolist()) for each in backgrounds]
    boundaries = boundaries_between(smaller.model, larger.model) if hazards[0] == hazards[1] else None
    if boundaries is None:
        return None
    if len(boundaries) > 1 or any(boundary.parameter in larger.model.varying for boundary in boundaries):
        raise OutliveError(
            "The smaller model lies where the larger has two limits, or covariates that no longer matter, so the"
            " statistic has no standard distribution. Test one step at a time, or compare them with rank."
        )
    return len(boundaries)
