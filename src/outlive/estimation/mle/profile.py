"""Profile-likelihood intervals."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outlive.errors import OutliveError, unknown
from outlive.estimation.estimate import Estimate
from outlive.estimation.intervals import critical_value
from outlive.estimation.mle.search import Search
from outlive.estimation.objective import Objective
from outlive.families.family import VANISHED

_DOUBLINGS = 9
"""A likelihood that has not dropped at 256 times Wald's distance is taken never to."""


def profile_table(estimate: Estimate, names: list[str] | None, level: float) -> pd.DataFrame:
    """For each coefficient, the values at which twice the drop in the maximised log-likelihood is z².

    Where the likelihood never drops that far, the limit is the end of the parameter's range.
    """
    model = estimate.model
    if model.sample.robust:
        raise OutliveError(
            "Profile intervals do not hold under weights or clusters. Use the table's robust limits."
        )
    if estimate.posterior is not None:
        raise OutliveError(
            'Profile intervals belong to method="mle". The table has the posterior\'s intervals.'
        )
    free = {model.names[index]: index for index in model.shown if index not in model.held}
    for name in names or ():
        if name not in free:
            raise unknown("estimated parameter", name, free)
    search, z, rows = Search(model.sample), critical_value(level), {}
    for name in names or free:
        limits = [_limit(estimate, search, free[name], side * z) for side in (-1, 1)]
        rows[name] = model.links[free[name]].invert(np.array([estimate.coefficients[free[name]], *limits]))
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="parameter"), ["estimate", "lower", "upper"])


def _limit(estimate: Estimate, search: Search, index: int, z: float) -> float:
    from scipy.optimize import brentq

    model, centre = estimate.model, estimate.coefficients[index]

    if index in estimate.unbounded and z * centre > 0 and abs(centre) > -VANISHED:
        return z * np.inf

    def excess(value: float) -> float:
        maximum = search.maximum(replace(model, fixed={**model.fixed, index: value}))
        return float(np.sqrt(2 * np.clip(estimate.loglik - maximum.value, 0.0, 1e6))) - abs(z)

    if estimate.covariance is None or index in estimate.unbounded:
        basis = Objective(replace(model, fixed={index: centre}), search.time_summary).basis
        step = z * float(np.linalg.norm(model.uncentring[index] @ basis)) / 2
    else:
        step = z * np.sqrt(estimate.covariance[index, index])
    inner = centre
    for doubling in range(_DOUBLINGS):
        outer = centre + step * 2**doubling
        if excess(outer) > 0:
            return float(brentq(excess, inner, outer, xtol=1e-6 * abs(step)))
        inner = outer
    return z * np.inf
