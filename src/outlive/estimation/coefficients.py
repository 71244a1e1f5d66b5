"""The table of a fit's coefficients."""

import numpy as np
import pandas as pd

from outlive.arrays import Floats
from outlive.estimation.fitted import FittedModel
from outlive.estimation.intervals import critical_value, tail_share
from outlive.estimation.model import Model
from outlive.families.family import Effect, Link

_COLUMNS = ("estimate", "se", "lower", "upper", "ratio", "ratio_lower", "ratio_upper")


def coefficient_table(estimate: FittedModel, level: float = 0.95) -> pd.DataFrame:
    """Baselines on their natural scale, then effects as coefficients and, where they are one, as a ratio.

    Limits are Wald's on the estimation scale. A posterior has its median and quantiles, with its mean in a last
    column. A coefficient without a finite estimate has no standard error, and its limits come from the draws.
    """
    model = estimate.model
    by_position = _effects(model, estimate.data.relative)
    meanings, signs = zip(*(by_position.get(index, Effect("", 0)) for index in model.shown), strict=True)
    with np.errstate(all="ignore"):
        values = _summarise(estimate, level)[:, model.shown]
        ratios = np.exp(np.where(signs, signs, np.nan) * values[[0, 2, 3]])
    numbers = np.vstack([values, ratios[:1], np.sort(ratios[1:], axis=0)])
    names = pd.Index([model.names[index] for index in model.shown], name="parameter")
    columns = {**dict(zip(_COLUMNS, numbers, strict=True)), "effect": meanings}
    if estimate.posterior is not None:
        columns["mean"] = _natural(model, estimate.posterior.draws.T).mean(axis=1)[model.shown]
    return pd.DataFrame(columns, names, copy=False)


def covariance_table(estimate: FittedModel) -> pd.DataFrame:
    """The covariance of the estimated coefficients, on the estimation scale. It is NaN where they have no
    finite estimate.
    """
    model = estimate.model
    free = [index for index in model.shown if index not in model.held]
    names = pd.Index([model.names[index] for index in free], name="parameter")
    return pd.DataFrame(estimate.finite_covariance[np.ix_(free, free)], names, names)


def _natural(model: Model, rows: Floats) -> Floats:
    return np.array([link.invert(row) for link, row in zip(model.links, rows, strict=True)])


def _summarise(estimate: FittedModel, level: float) -> Floats:
    """Rows of estimates, standard errors, lower limits and upper limits."""
    model, centre, tail = estimate.model, estimate.coefficients, tail_share(level)
    if estimate.posterior is not None:
        natural = _natural(model, estimate.posterior.draws.T)
        rows = np.insert(
            np.quantile(natural, [0.5, tail, 1 - tail], axis=1), 1, natural.std(1, ddof=1), axis=0
        )
    else:
        se = np.sqrt(estimate.finite_covariance.diagonal())
        lower, upper = centre + critical_value(level) * se * np.array([[-1], [1]])
        for index in estimate.unbounded:
            low, high = np.quantile(estimate.likelihood_draws()[:, index], [tail, 1 - tail])
            lower[index] = low if low < centre[index] else -np.inf
            upper[index] = high if high > centre[index] else np.inf
        rows = np.array([centre, se, lower, upper])
        for index in model.baselines:
            link = model.links[index]
            rows[:, index] = link.invert(rows[:, index])
            rows[1, index] = se[index] * link.slope(centre[index])
    for index in model.held:
        rows[1:, index] = np.nan
    return rows


def _effects(model: Model, relative: bool) -> dict[int, Effect]:
    """What each covariate's coefficient means. With sign 0 it is no ratio."""
    designs = [() if design is None else design.names for design in model.designs]
    sources = [name for d in model.designs if d and d.coding for name in d.coding.side.columns]
    shared = {name for name in sources if sources.count(name) > 1}
    effects = {}
    for j, (parameter, names) in enumerate(zip(model.family.parameters, designs, strict=True)):
        if not names:
            continue
        plain = {
            Link.IDENTITY: Effect(f"shift in {parameter.name}", 0),
            Link.LOG: Effect(f"ratio of {parameter.name}"),
            Link.LOGIT: Effect(f"odds ratio of {parameter.name}"),
        }[parameter.link]
        for index, name in enumerate(names, model.baselines[j] + 1):
            # A covariate that also bends the curve has no constant ratio.
            alone = not any(source in name for source in shared) or parameter.link is Link.LOGIT
            effects[index] = parameter.effect if parameter.effect and alone else plain
            if relative and effects[index].meaning == "hazard ratio":
                effects[index] = Effect("excess hazard ratio")
    return effects
