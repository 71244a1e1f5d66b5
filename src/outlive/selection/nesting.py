"""Whether one model is a special case of another."""

from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np

from outlive.arrays import Floats
from outlive.data.design import Design
from outlive.errors import OutliveError
from outlive.estimation.model import SampleModel
from outlive.families.family import Boundary, Family


def boundaries_between(smaller: SampleModel, larger: SampleModel) -> tuple[Boundary, ...] | None:
    """The boundaries of the larger's parameter space on which the smaller lies, or None if it is not nested."""
    for carries, boundaries in _routes(smaller.family, larger.family):
        if _designs_fit(smaller, larger, carries) and _fixed_fit(smaller, larger):
            return boundaries
    return None


def _routes(smaller: Family, larger: Family) -> Iterator[tuple[Mapping[str, str], tuple[Boundary, ...]]]:
    """Each way down to the smaller family, with the parameters whose covariates it carries."""
    if smaller == larger:
        yield {name: name for name in smaller.parameter_names}, ()
        return
    for nested in larger.nested_towards(smaller):
        for inner, boundaries in _routes(smaller, nested.family):
            carries = {name: nested.carries[via] for name, via in inner.items() if via in nested.carries}
            yield carries, boundaries if nested.boundary is None else (*boundaries, nested.boundary)


def _designs_fit(smaller: SampleModel, larger: SampleModel, carries: Mapping[str, str]) -> bool:
    outer = {
        p.name: (p, design) for p, design in zip(larger.family.parameters, _free_designs(larger), strict=True)
    }
    inner = dict.fromkeys(outer, None) | {
        carries.get(p.name, ""): (p, design)
        for p, design in zip(smaller.family.parameters, _free_designs(smaller), strict=True)
        if design is not None
    }
    if "" in inner:
        return False
    for name, (parameter, design) in outer.items():
        own, own_design = inner[name] or (parameter, None)
        if not spans(design, own_design, same_sign=own.effect == parameter.effect):
            return False
    return True


def _free_designs(model: SampleModel) -> list[Design | None]:
    """Each parameter's design, with any fixed effects moved into its offset."""
    designs = list(model.designs)
    for j, (design, baseline) in enumerate(zip(model.designs, model.baselines, strict=True)):
        if design is not None:
            values = np.array([model.fixed.get(baseline + 1 + i, np.nan) for i in range(len(design.names))])
            if not (free := np.isnan(values)).all():
                offset = values[~free] @ design.columns[~free] + (
                    0.0 if design.offset is None else design.offset
                )
                designs[j] = Design(tuple(compress(design.names, free)), design.columns[free], offset)
    return designs


def _fixed_fit(smaller: SampleModel, larger: SampleModel) -> bool:
    """A baseline that the larger fixes, the smaller must fix alike, at the same covariates of zero."""
    for j, baseline in enumerate(larger.baselines):
        if baseline in larger.fixed:
            if (
                smaller.family != larger.family
                or smaller.fixed.get(smaller.baselines[j]) != larger.fixed[baseline]
            ):
                return False
            if not set(smaller.names[smaller.spans[j]]) <= set(larger.names[larger.spans[j]]):
                return False
    return True


def spans(outer: Design | None, inner: Design | None, *, same_sign: bool = True) -> bool:
    """Whether the outer design can give every linear predictor that the inner one can, up to a constant."""
    needed: list[Floats] = [] if inner is None else list(inner.columns)
    offsets = [design.offset for design in (inner, outer) if design is not None and design.offset is not None]
    needed += [offsets[0] - offsets[1]] if len(offsets) == 2 and same_sign else offsets
    if not needed:
        return True
    target = np.array(needed).T
    target = residual = target - target.mean(axis=0)
    if outer is not None and outer.names:
        columns = (outer.columns - outer.means[:, None]).T / np.sqrt(outer.covariance.diagonal())
        if len(columns) != len(target):
            raise OutliveError(
                "The two fits must hold the same rows, in the same order, to compare covariates."
            )
        residual = target - columns @ np.linalg.lstsq(columns, target)[0]
    return bool((np.abs(residual).max(axis=0) <= 1e-7 * np.abs(target).max(axis=0)).all())
