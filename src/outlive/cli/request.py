"""From `compare`'s options to the library's arguments. Users' text is quoted, so it is never formula code."""

import re
from collections.abc import Callable
from typing import Any, cast

import pandas as pd

from outlive.api.options import FitOptions
from outlive.cli import values
from outlive.cli.options import CompareOptions
from outlive.cli.rules import given
from outlive.data.expression import literal, quote
from outlive.data.table import DataTable
from outlive.data.values import Factor, normalise_label
from outlive.errors import OutliveError, unknown
from outlive.estimation.bayes.priors import Beta, Gamma, LogNormal, Normal, Prior, Uniform
from outlive.families.family import Family
from outlive.families.names import find_families
from outlive.families.piecewise import Piecewise
from outlive.families.spline import Spline

_PRIOR = "'shape=LogNormal(0, 0.5)'"
_LAWS: dict[str, Callable[[float, float], Prior]] = {
    law.__name__.casefold(): law for law in (Normal, LogNormal, Gamma, Beta, Uniform)
}
_AS_TYPED = (
    *("truncation", "zero_time", "time_unit", "output_unit", "method", "bic_n", "draws", "seed"),
    *("where", "missing", "counts", "weights", "cluster", "id"),
)


def formula(options: CompareOptions, data: pd.DataFrame) -> str:
    """The formula that the options spell."""
    if options.formula is not None:
        return options.formula
    origin = "" if options.start is None else f" - {quote(options.start)}"
    times = (f"{quote(name)}{origin}" for name in (options.entry, options.time or options.end) if name)
    outcome = f"Surv({', '.join(times)}, {_event(options, data)})"
    factors = values.names(options.factors, "--factors", data.columns)
    terms = {
        normalise_label(name): quote(name)
        for name in values.names(options.covariates, "--covariates", data.columns)
    }
    terms |= {normalise_label(name): f"factor({quote(name)})" for name in factors}
    return f"{outcome} ~ {' + '.join(terms.values())}" if terms else outcome


def _event(options: CompareOptions, data: pd.DataFrame) -> str:
    if options.event is None:
        return f"censored({quote(options.censored)})"
    if not options.event_value:
        return quote(options.event)
    column = DataTable(data).column(options.event)
    words = values.names(
        options.event_value, "--event-value", column.levels if isinstance(column, Factor) else ()
    )
    codes = [
        literal(word if isinstance(column, Factor) else values.one_number(word, "--event-value")).text
        for word in words
    ]
    test = f"== {codes[0]}" if len(codes) == 1 else f"%in% c({', '.join(codes)})"
    return f"{quote(options.event)} {test}"


def families(options: CompareOptions) -> list[Family]:
    """The models that were named, then those with the user's own knots and cuts."""
    models: list[str | Family] = [*(options.models or ["standard"])]
    boundary = values.numbers(options.boundary_knots, "--boundary-knots") if options.boundary_knots else None
    for knots in (values.numbers(text, "--knots") for text in options.knots or ()):
        for scale in values.names(options.spline_scale, "--spline-scale") or ["hazard"]:
            models.append(
                Spline(scale, knots, boundary=boundary, name=_named(f"spline_{scale.lower()}", knots))
            )
    for cuts in (values.numbers(text, "--cuts") for text in options.cuts or ()):
        models.append(Piecewise(cuts, name=_named("piecewise", cuts)))
    return find_families(models)


def _named(stem: str, times: list[float]) -> str:
    return "_".join([stem, "at", *(f"{time:g}" for time in times)])


def fit_options(options: CompareOptions, data: pd.DataFrame) -> FitOptions:
    """The keywords of `compare`, but for the background."""
    keywords: dict[str, Any] = {name: value for name, value in given(options).items() if name in _AS_TYPED}
    keywords["reference"] = values.pairs(options.reference, "--reference", "arm=Placebo", data.columns)
    keywords["ancillary"] = {
        parameter: " + ".join(map(quote, values.names([columns], "--ancillary", data.columns)))
        for parameter, columns in values.pairs(options.ancillary, "--ancillary", "shape=arm").items()
    }
    keywords["fixed"] = {
        parameter: values.one_number(text, "--fixed")
        for parameter, text in values.pairs(options.fixed, "--fixed", "shape=1").items()
    }
    if laws := values.pairs(options.prior, "--prior", _PRIOR):
        keywords["priors"] = {parameter: _prior(text) for parameter, text in laws.items()}
    return cast(FitOptions, keywords)


def _prior(text: str) -> Prior:
    call = re.fullmatch(r"([\w-]+)\s*\(([^,]+,[^,]+)\)", text)
    if call is None:
        raise OutliveError(f"Cannot read the prior {text!r}. Write it as in --prior {_PRIOR}.")
    law = _LAWS.get(call[1].casefold())
    if law is None:
        raise unknown("prior", call[1], _LAWS)
    return law(*values.numbers(call[2], "--prior"))
