"""`ol.distribution`."""

import numpy as np
from numpy.typing import ArrayLike

from outlive.errors import OutliveError, listing, unknown
from outlive.families.distribution import Distribution
from outlive.families.family import Family
from outlive.families.names import find_family


def distribution(model: str | Family, /, **parameters: ArrayLike) -> Distribution:
    """A family at given values, with density, survival, hazard, cumhaz, quantile and random.

    >>> print(distribution("weibull", shape=2, scale=3).survival(3).round(4))
    0.3679
    """
    family = find_family(model)
    needed = [parameter.name for parameter in family.parameters if not parameter.structural]
    for name in parameters.keys() - needed:
        raise unknown(f"{family.name} parameter", name, needed)
    if len(parameters) < len(needed):
        raise OutliveError(
            f"{family.name} needs {listing(name for name in needed if name not in parameters)}."
        )
    values = [p.estimated(parameters.get(p.name, 0.0)) for p in family.parameters]
    result = Distribution(family, values)
    if not np.all(result.valid):
        raise OutliveError(f"With these values the hazard of {family.name} is negative somewhere.")
    return result
