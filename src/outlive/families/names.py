"""The names of the built-in models. A new family needs one line here."""

import re
from collections.abc import Iterable
from typing import TypeAlias

from outlive.errors import OutliveError, unknown
from outlive.families.cure import Cure
from outlive.families.exponential import EXPONENTIAL
from outlive.families.family import Family
from outlive.families.gamma import GAMMA
from outlive.families.genf import GENF
from outlive.families.gengamma import GENGAMMA
from outlive.families.gompertz import GOMPERTZ
from outlive.families.loglogistic import LOGLOGISTIC
from outlive.families.lognormal import LOGNORMAL
from outlive.families.piecewise import Piecewise
from outlive.families.spline import SCALES, Spline
from outlive.families.weibull import WEIBULL, WEIBULL_PH

Models: TypeAlias = str | Family | Iterable[str | Family]

# Each family with its other names, flexsurv's and survHE's among them.
_FAMILIES: dict[Family, tuple[str, ...]] = {
    EXPONENTIAL: ("exp",),
    WEIBULL: ("wei", "waf", "weibull_af", "weibull_aft", "weibull_quiet"),
    WEIBULL_PH: ("wph",),
    GOMPERTZ: ("gom",),
    LOGNORMAL: ("lnorm", "lno"),
    LOGLOGISTIC: ("llogis", "llo"),
    GAMMA: ("gam",),
    GENGAMMA: ("gga", "generalised_gamma", "generalized_gamma"),
    GENF: ("gef", "generalised_f", "generalized_f"),
}
_STANDARD = ["exponential", "weibull", "gompertz", "lognormal", "loglogistic", "gamma", "gengamma"]
_SPLINES = [f"spline_{scale}_{count}" for scale in SCALES for count in (1, 2, 3)]
_SETS = {"standard": _STANDARD, "splines": _SPLINES, "all": [*_STANDARD, "genf", *_SPLINES]}


def _folded(name: str) -> str:
    return re.sub(r"[-–_. ]", "", name).casefold()


_BY_NAME = {_folded(name): family for family, others in _FAMILIES.items() for name in (family.name, *others)}


def _named(name: str) -> Family | None:
    if name in _BY_NAME:
        return _BY_NAME[name]
    if match := re.fullmatch(r"spline(hazard|odds|normal)(\d{1,3})", name):
        return Spline(match[1], int(match[2]))
    if match := re.fullmatch(r"piecewise(\d{1,3})", name):
        return Piecewise(int(match[1]))
    if (match := re.fullmatch(r"(nm)?cure(.{1,40})", name)) and (base := _named(match[2])):
        return Cure(base, mixture=not match[1])
    return None


def find_family(model: str | Family) -> Family:
    """The family of a name, whatever its case and hyphens.

    >>> find_family("Log-Normal").name
    'lognormal'
    """
    if isinstance(model, Family):
        return model
    if isinstance(model, str) and _folded(model) in _SETS:
        raise OutliveError(f"{model!r} is a set of models. Name one model, or use compare.")
    family = _named(_folded(model)) if isinstance(model, str) else None
    if family is None:
        plain = [family.name for family in _FAMILIES]
        cures = [f"{kind}_{name}" for kind in ("cure", "nmcure") for name in plain]
        raise unknown("model", model, [*plain, *_SPLINES, *cures, *_SETS])
    return family


def find_families(models: Models) -> list[Family]:
    """The families of names, sets of names and objects, each once, in the order given."""
    found: dict[str, Family] = {}
    for item in models if isinstance(models, Iterable) and not isinstance(models, str) else [models]:
        parts: list[str | Family] = [item]
        if isinstance(item, str):
            names = [name.strip() for name in item.split(",") if name.strip()]
            parts = [member for name in names for member in _SETS.get(_folded(name), [name])]
        for family in map(find_family, parts):
            if found.setdefault(family.name, family) != family:
                raise OutliveError(
                    f"Two different models are called {family.name}. Give one a name= of its own."
                )
    if not found:
        raise OutliveError('No models were named. Try models="standard".')
    return list(found.values())
