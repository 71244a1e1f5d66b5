"""The table of a fit's coefficients."""

import numpy as np
import pandas as pd

from outlive.arrays import Floats
from outlive.estimation.estimate import Estimate
from outlive.estimation.model import Model
from outlive.estimation.wald import critical_value, tail_share
from outlive.families.parameter import Effect, Link


def coefficient_table(estimate: Estimate, level: float = 0.95) -> pd.DataFrame:
    """Baselines on their natural scale, then effects as coefficients and, where they are one, as a ratio.

    Limits are Wald's on the estimation scale or, from a posterior, its quantiles.
    """
    model = estimate.model
    effects = _effects(model)
    rows = []
    for index in model.shown:
        row = _summarise(estimate, index, level)
        ratios = np.full(3, np.nan)
        effect = effects.get(index, Effect("", 0))
        if effect.sign:
            ratios = Link.LOG.invert(effect.sign * row[[0, 2, 3] if effect.sign > 0 else [0, 3, 2]])
        rows.append([*row, *ratios, effect.meaning])
    columns = ["estimate", "se", "lower", "upper", "ratio", "ratio_lower", "ratio_upper", "effect"]
    return pd.DataFrame(rows, pd.Index([model.names[i] for i in model.shown], name="parameter"), columns)


def covariance_table(estimate: Estimate) -> pd.DataFrame:
    """The covariance of the estimated coefficients, on the estimation scale. It is NaN on a boundary."""
    model = estimate.model
    free = [index for index in model.shown if index not in model.held]
    names = pd.Index([model.names[index] for index in free], name="parameter")
    values = np.nan if estimate.covariance is None else estimate.covariance[np.ix_(free, free)]
    return pd.DataFrame(values, names, names)


def _summarise(estimate: Estimate, index: int, level: float) -> Floats:
    """The estimate, its standard error and its limits."""
    link, value, z = estimate.model.links[index], estimate.coefficients[index], critical_value(level)
    if estimate.covariance is None or index in estimate.model.held:
        return np.array([link.invert(value), np.nan, np.nan, np.nan])
    if estimate.posterior is not None:
        draws, tail = link.invert(estimate.posterior.draws[:, index]), tail_share(level)
        return np.array([draws.mean(), draws.std(ddof=1), *np.quantile(draws, [tail, 1 - tail])])
    se = np.sqrt(estimate.covariance[index, index])
    return np.array(
        [link.invert(value), se * link.slope(value), *link.invert(value + np.array([-z, z]) * se)]
    )


def _effects(model: Model) -> dict[int, Effect]:
    """What each covariate's coefficient means. With sign 0 it is no ratio."""
    designs = [() if design is None else design.names for design in model.designs]
    effects = {}
    for j, (parameter, names) in enumerate(zip(model.family.parameters, designs, strict=True)):
        plain = {
            Link.IDENTITY: Effect(f"shift in {parameter.name}", 0),
            Link.LOG: Effect(f"ratio of {parameter.name}"),
            Link.LOGIT: Effect(f"odds ratio of {parameter.name}"),
        }[parameter.link]
        for index, name in enumerate(names, model.baselines[j] + 1):
            # A covariate that also bends the curve has no constant ratio.
            alone = sum(name in others for others in designs) == 1 or parameter.link is Link.LOGIT
            effects[index] = parameter.effect if parameter.effect and alone else plain
            if model.sample.background is not None and effects[index].meaning == "hazard ratio":
                effects[index] = Effect("excess hazard ratio")
    return effects
