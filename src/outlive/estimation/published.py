"""A fitted model from published parameters."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from outlive.arrays import Floats
from outlive.data.profiles import Encoder, Profiles
from outlive.data.summary import DataSummary
from outlive.errors import OutliveError, listing, unknown
from outlive.estimation.fitted import StoredModel
from outlive.estimation.model import Model, parameter_designs
from outlive.families.family import Family, Link
from outlive.formula import limits
from outlive.formula.design import Coding, Levels
from outlive.formula.parse import Node, quote
from outlive.formula.terms import expand, parse_right_side
from outlive.formula.values import label
from outlive.seeds import derive_seed

_PRINTED = 1e-3
"""How far rounding in print may leave a correlation matrix from symmetric, or an eigenvalue below 0."""
_ON_LINK = re.compile(r"log(?:it)?\((\w+)\)")

_PARAMETER = re.compile(r"(?i:gamma\d+|rate\d*|theta|shape|scale|meanlog|sdlog|mu|sigma)|[PQ]")
"""Names that are another model's parameters far more often than covariates."""


class Published(NamedTuple):
    """Values by name, on their `natural` scale or the estimation one, and a covariance or, if `is_factor`, its root."""

    values: Mapping[str, float]
    natural: bool
    matrix: tuple[list[str], Floats] | None = None
    is_factor: bool = False


def published_model(
    family: Family,
    given: Published,
    levels: Mapping[str, Sequence[object]],
    unit: str | None,
    follow_up: float | None,
) -> StoredModel:
    """Without a follow-up, the time by which half of all events have happened stands in for it."""
    names = [_plain(name, family) for name in given.values]
    needed = [parameter.name for parameter in family.parameters if not parameter.structural]
    if absent := [name for name in needed if name not in names]:
        raise OutliveError(
            f"{family.name} has the parameters {listing(needed, 40)}, and {listing(absent)} is not given."
        )
    effects = [name for name in names if name not in needed]
    if surplus := [name for name in effects if _PARAMETER.fullmatch(name)]:
        location = family.parameter_names[family.location]
        raise OutliveError(
            f"{family.name} has the parameters {listing(needed, 40)}, and no {listing(surplus)}. Check the model"
            " and any"
            f" knots. For a covariate of that name, write {location}({surplus[0]})."
        )
    encoder = _encoder(family, effects, levels)
    # Here, as in a fit, an effect on the location goes by its covariate's name alone.
    prefix = re.compile(rf"{family.parameter_names[family.location]}\((.+)\)")
    names = [
        m[1] if (m := prefix.fullmatch(name)) and m[1] not in family.parameter_names else name
        for name in names
    ]
    model = Model(family, parameter_designs(family, encoder.without_rows, encoder.ancillary))
    if sorted(names) != sorted(expected := [model.names[index] for index in model.shown]):
        raise OutliveError(f"With these levels, the coefficients must be {listing(expected, 40)}.")
    places, coefficients = [model.names.index(name) for name in names], np.zeros(model.size)
    for index, (name, value) in zip(places, given.values.items(), strict=True):
        is_natural = given.natural and index in model.baselines and not _ON_LINK.fullmatch(name)
        coefficients[index] = (
            family.parameters[model.baselines.index(index)].estimated(value) if is_natural else value
        )
    covariance = None
    if given.matrix is not None:
        varied, matrix = _covariance(model, places, *given.matrix, given.is_factor)
        covariance = np.zeros((model.size, model.size))
        covariance[np.ix_(varied, varied)] = matrix
        model = replace(
            model, fixed={index: coefficients[index] for index in places if not covariance[index, index]}
        )
    profiles = _default_profiles(encoder, levels)
    curves = model.distribution(coefficients, profiles)
    if not curves.valid.all():
        raise OutliveError(f"With these values the hazard of {family.name} is negative somewhere.")
    typical = float(np.max(curves.quantile((1 - curves.survival(np.inf)) / 2)))
    if not 0 < typical < np.inf:
        raise OutliveError(f"These values give {family.name} no usable curve. Check them, and their scale.")
    # The same numbers are the same model, whose curves share their draws.
    seed = derive_seed(family.name, coefficients, covariance)
    return StoredModel(
        model=model,
        data=DataSummary(
            formula="published parameters",
            encoder=encoder,
            time_unit=unit,
            follow_up=follow_up or typical,
            observed=follow_up is not None,
        ),
        coefficients=coefficients,
        covariance=covariance,
        identity=seed,
        stored_seed=seed,
        stored_profiles=profiles,
    )


def _plain(name: str, family: Family) -> str:
    """Such as "shape" for "log(shape)", as a workbook labels the estimation scale."""
    if name == "[1]":  # R prints a lone coefficient without its name.
        return family.parameter_names[0]
    match = _ON_LINK.fullmatch(name)
    bounded = [parameter.name for parameter in family.parameters if parameter.link is not Link.IDENTITY]
    return match[1] if match and match[1] in bounded else name


def _encoder(family: Family, effects: Sequence[str], levels: Mapping[str, Sequence[object]]) -> Encoder:
    """The formula that flexsurv's names imply: "age" is on the location, and "shape(age)" on the shape."""
    if not isinstance(levels, Mapping) or any(
        isinstance(own, str) or not isinstance(own, Sized) or len(own) < 2 for own in levels.values()
    ):
        raise OutliveError('levels must list each factor\'s levels, as in {"arm": ["Control", "Drug"]}.')
    location, terms = family.parameter_names[family.location], defaultdict(list)
    for name in effects:
        match = re.fullmatch(r"(\w+)\((.+)\)", name)
        parameter, term = match.groups() if match and match[1] in family.parameter_names else (location, name)
        terms[parameter].append(":".join(_variable(part, levels) for part in term.split(":")))
    codings = {}
    for parameter, own in terms.items():
        side = expand(parse_right_side(" + ".join(own)))
        codings[parameter] = Coding(side, tuple(_levels_of(node, levels, effects) for node in side.variables))
    encoder = Encoder(codings.pop(location, None), codings)
    for name in levels.keys() - encoder.labels:
        raise OutliveError(
            f"No coefficient is named after {name} and one of its levels, such as {name}{label(levels[name][1])}."
        )
    return encoder


def _variable(name: str, levels: Mapping[str, Sequence[object]]) -> str:
    """A factor whose level a column is named after, or else an expression such as log(age), or a plain column."""
    for factor, own in levels.items():
        for text in (quote(factor), f"factor({quote(factor)})", f"as.factor({quote(factor)})"):
            if any(name == text + label(level) for level in own):
                return text
    expression = re.fullmatch(r"((?:log|log2|log10|sqrt|exp|I)\(.*\))(TRUE)?", name)
    return expression[1] if expression else quote(name)


def _levels_of(node: Node, levels: Mapping[str, Sequence[object]], effects: Sequence[str]) -> Levels:
    if node.function in (None, "factor", "as.factor") and node.columns[0] in levels:
        return tuple(levels[node.columns[0]])
    return (False, True) if any(f"{node}TRUE" in name for name in effects) else None


def _default_profiles(encoder: Encoder, levels: Mapping[str, Sequence[object]]) -> Profiles:
    """Each combination of the levels, with the other columns at 0, or else at 1 or 100 if a logarithm needs that."""
    if prod(map(len, levels.values())) > limits.GROUPS:
        raise OutliveError(f"The levels make more than {limits.GROUPS:,} combinations. Give fewer factors.")

    def at(value: int) -> Profiles:
        rows = product(*(levels.get(name, [value]) for name in encoder.columns))
        return encoder.encode(dict(zip(encoder.columns, zip(*rows, strict=True), strict=True)))

    for value in (0, 1):
        with suppress(OutliveError):
            return at(value)
    return at(100)


def _covariance(
    model: Model, places: list[int], names: list[str], matrix: Floats, is_factor: bool
) -> tuple[list[int], Floats]:
    """The positions of the coefficients that it covers, and the checked covariance. The rest were fixed."""
    shown = [model.names[index] for index in places]
    if names:
        for name in (names := [_plain(name, model.family) for name in names]):
            if name not in shown or names.count(name) > 1:
                raise unknown("or repeated row of the matrix", name, shown)
        places = [model.names.index(name) for name in names]
    elif len(matrix) != len(places):
        raise OutliveError(
            f"The matrix has {len(matrix)} rows, for the {len(places)} coefficients {listing(shown, 40)}."
        )
    elif places[: len(own := [i for i in model.shown if i in model.baselines])] != own:
        order = listing((model.names[index] for index in own), 40)
        raise OutliveError(
            f"The matrix has no names, so its order is unclear. Give {order} first, or label it."
        )
    upper = np.triu(np.ones(matrix.shape, bool), 1)
    if np.isnan(matrix[upper]).all():
        matrix = np.where(upper, 0.0 if is_factor else matrix.T, matrix)
    if not np.isfinite(matrix).all():
        raise OutliveError("The matrix has missing or infinite values, so it gives no limits. Leave it out.")
    if is_factor:
        if matrix[upper].any() and matrix.T[upper].any():
            raise OutliveError(
                "A Cholesky factor is triangular, and this matrix is not. Is it the covariance, for cov=?"
            )
        return places, matrix.T @ matrix if matrix[upper].any() else matrix @ matrix.T
    errors = np.sqrt(np.abs(matrix.diagonal())).clip(min=1e-150)
    correlation = matrix / errors / errors[:, None]
    if np.abs(correlation - correlation.T).max() > _PRINTED:
        raise OutliveError(
            "A covariance is symmetric, and this matrix is not. Is it a factor, for cholesky=?"
        )
    if np.linalg.eigvalsh(correlation)[0] < -_PRINTED:
        raise OutliveError(
            "This is no covariance: it gives some sum of parameters a negative variance. Check its digits."
        )
    return places, (matrix + matrix.T) / 2
