"""What the columns that split a trial stand for: its arms, or endpoints of the same patients."""

import re
from collections.abc import Iterable, Mapping

from outlive.arrays import Ints
from outlive.data.labels import combine
from outlive.data.values import Factor, as_factor, normalise_label

_ARM = re.compile(r"(.*[\W_])?(arm|trt\w*|treat\w*|tx|rx|drug|therapy|regimen|molecule)([\W_].*)?")
_CONTROL = re.compile(
    r"(control|placebo)\b.*|ctrl|pbo|obs|observation|soc|bsc|sham|untreated|comparator|no treatment"
    r"|standard( of care| care)?|(usual|best supportive) care"
)
_ENDPOINT = re.compile(r"param(cd|n)?|(end[\W_]?point|outcome|transition)s?([\W_].*)?|e(vent)?[\W_]?type")
_ENDPOINTS = re.compile(r"os|[pder]fs|tt[pd]|tot|(overall|\w+[- ]free) survival")
_SUBJECT = re.compile(r"u?subjid|(pt|pat|patient|subj|subject|participant)?[\W_]?id|patient|subject")


def is_arm_name(column: str) -> bool:
    """Whether a column is named like a treatment.

    >>> is_arm_name("TRT01P"), is_arm_name("study arm"), is_arm_name("pharmacy")
    (True, True, False)
    """
    return _ARM.fullmatch(normalise_label(column)) is not None


def is_control(level: object) -> bool:
    """Whether a level is named like a control arm."""
    return _CONTROL.fullmatch(normalise_label(level)) is not None


def endpoint_columns(factors: Mapping[str, Factor], subjects: Ints | None, certain: bool) -> tuple[str, ...]:
    """The columns whose groups hold the same patients: by their names, their levels, or the subjects' codes.

    Codes that are not `certain` may start again in each arm, so they do not overrule a column that looks like one.
    """

    def repeats(name: str, factor: Factor) -> bool:
        if subjects is None or not (
            certain or not (is_arm_name(name) or any(map(is_control, factor.levels)))
        ):
            return False
        others = [as_factor(subjects), *(other for key, other in factors.items() if key != name)]
        return len(combine([*others, factor], len(factor))[1]) > len(combine(others, len(factor))[1])

    return tuple(
        name
        for name, factor in factors.items()
        if _ENDPOINT.fullmatch(normalise_label(name))
        or sum(_ENDPOINTS.fullmatch(normalise_label(level)) is not None for level in factor.levels) > 1
        or repeats(name, factor)
    )


def subject_column(names: Iterable[str]) -> str | None:
    """The first column that is named like a patient's identifier."""
    return next((name for name in names if _SUBJECT.fullmatch(normalise_label(name))), None)
