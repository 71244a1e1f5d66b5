"""Words for the limit towards which a likelihood keeps rising."""

import numpy as np

from outlive.errors import listing
from outlive.estimation.terrain import End, Terrain
from outlive.families.parameter import Link

_ENDS = {Link.IDENTITY: ("minus infinity", "infinity"), Link.LOG: ("0", "infinity"), Link.LOGIT: ("0", "1")}


def name_limit(terrain: Terrain, end: End) -> str:
    """The family's own name for the limit or, failing that, the coefficients along the flattest direction."""
    if end.limit is not None:
        return end.limit
    model, summit = terrain.model, end.summit
    curvatures, axes = np.linalg.eigh(summit.information)
    order = np.argsort(np.abs(curvatures))
    flat = order[: max(1, np.count_nonzero(np.abs(curvatures) < 1e-7 * np.abs(curvatures).max()))]
    travelled = np.linalg.lstsq(summit.basis, summit.point - terrain.first_start())[0]
    drift = terrain.jacobian(summit.point) @ summit.basis @ axes[:, flat] @ (travelled @ axes[:, flat])
    pace = np.abs(drift) / np.linalg.norm(terrain.basis, axis=1)
    moving = [index for index in model.shown if pace[index] > 0.1 * pace.max()]
    if effects := [model.names[index] for index in moving if index not in model.baselines]:
        on_cure = model.family.parameters[model.family.location].link is Link.LOGIT
        cause = "a group has no events" + ", or none who are cured" * on_cure
        return f"the effect of {listing(effects)} grows without bound, as it can when {cause}"
    ways = [
        f"{model.names[index]} tends to {_ENDS[model.links[index]][int(drift[index] > 0)]}"
        for index in moving
    ]
    return listing(ways) or "the data cannot tell the parameters apart"
