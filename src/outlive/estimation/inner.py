"""The smaller models that a fit starts from, and must not score below."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from outlive.estimation.model import SampleModel
from outlive.families.family import Nested


class Submodel(NamedTuple):
    """`is_nested` says that the smaller `model` is truly a special case. Otherwise it is only a start."""

    nested: Nested
    model: SampleModel
    is_nested: bool


def submodels(model: SampleModel) -> Iterator[Submodel]:
    """The nested families, and this one without its ancillary effects or without its fixed values."""
    family, names = model.family, model.family.parameter_names

    def itself(kept: list[str]) -> Nested:
        return Nested(family, lambda *blocks: blocks, dict(zip(kept, kept, strict=True)))

    plainer = [itself([names[family.location]])] if model.has_ancillary else []
    for nested in [*family.nested(), *plainer]:
        inner = _submodel(model, nested)
        if inner.is_nested or not model.fixed:
            yield inner
    if model.fixed:
        yield Submodel(itself(names), replace(model, fixed={}), is_nested=False)


def _submodel(model: SampleModel, nested: Nested) -> Submodel:
    """An offset or a fixed value carries over only to a parameter on which it means the same."""
    names, own = model.family.parameter_names, nested.family.parameters
    places = {j: names.index(nested.carries[p.name]) for j, p in enumerate(own) if p.name in nested.carries}
    designs = tuple(model.designs[places[j]] if j in places else None for j in range(len(own)))
    smaller = SampleModel(nested.family, model.sample, designs)
    if not (model.fixed or model.has_offset):
        return Submodel(nested, smaller, is_nested=True)
    unchanged = nested.boundary is not None or nested.family == model.family
    fixed: dict[int, float] = {}
    alike = set()
    for j, place in places.items():
        if unchanged or (own[j].effect and own[j].effect == model.family.parameters[place].effect):
            alike.add(place)
            span, shift = model.spans[place], smaller.baselines[j] - model.baselines[place]
            carried = range(span.start + (not unchanged), span.stop)
            fixed |= {index + shift: value for index, value in model.fixed.items() if index in carried}
    offsets = {
        j for j, design in enumerate(model.designs) if design is not None and design.offset is not None
    }
    return Submodel(
        nested, replace(smaller, fixed=fixed), len(fixed) == len(model.fixed) and offsets <= alike
    )
