"""What is printed for a fit."""

import numpy as np

from outlive.data.sample import Sample
from outlive.estimation.coefficients import coefficient_table
from outlive.estimation.estimate import Estimate
from outlive.families.piecewise import Piecewise
from outlive.families.spline import Spline
from outlive.output.summary import Summary, Table, number
from outlive.selection.ranking import Candidate

CRITERION_NAMES = {
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "dic": "DIC",
    "p_dic": "pD",
    "waic": "WAIC",
    "looic": "LOOIC",
}


def fit_summary(estimate: Estimate, candidate: Candidate, notes: tuple[str, ...]) -> Summary:
    """The data, the coefficients, the criteria and the running time."""
    model, sample = estimate.model, estimate.model.sample
    unit = f", time in {sample.time_unit}" if sample.time_unit else ""
    facts = [
        f"{size_words(sample)}, events = {sample.outcome.events:,}{unit}",
        f"Status: {estimate.status}; running time {estimate.seconds:.3g} s",
        f"k = {model.k}, -2 log-likelihood {-2 * estimate.loglik:.4f}, "
        + ", ".join(
            f"{CRITERION_NAMES.get(name, name)} {value:.4f}" for name, value in candidate.criteria.items()
        ),
        *structure(estimate),
        *(estimate.posterior.description if estimate.posterior else ()),
    ]
    table = coefficient_table(estimate).reset_index()
    table.loc[table["parameter"].isin([model.names[index] for index in model.fixed]), "effect"] += " (fixed)"
    table["effect"] = table["effect"].str.strip()
    shown = table.loc[:, (table.notna() & (table != "")).any()]
    caption = (
        "Posterior medians, standard deviations and 95% intervals"
        if estimate.posterior
        else "Estimates and 95% limits"
    )
    caption = (
        caption if estimate.covariance is not None else "Where the search stopped (these are not estimates)"
    )
    return Summary(f"{model.family.label}: {sample.formula}", facts, [Table(shown, caption)], notes)


def size_words(sample: Sample) -> str:
    """Such as "n = 300" or, under weights, "n = 300 (effective 212.4)"."""
    return f"n = {sample.n:,}" + (
        "" if sample.outcome.sampling_weights is None else f" (effective {sample.effective_n:,.1f})"
    )


def structure(estimate: Estimate) -> list[str]:
    """A line on the knots or cuts, if there are any."""
    family = estimate.model.base_family
    if isinstance(family, Spline):
        return [f"Knots at times {', '.join(number(float(time)) for time in np.exp(family.knots))}"]
    return [f"Cuts at times {', '.join(map(number, family.cuts))}"] if isinstance(family, Piecewise) else []
