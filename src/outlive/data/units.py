"""Units of time."""

from outlive.errors import unknown

_DAYS = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
# A bare "m" is left out: it could mean minutes.
_SHORT = {"hours": "h hr", "days": "d dy", "weeks": "w wk", "months": "mo mon mth", "years": "y yr"}
_SPELLINGS = {word: name for name, short in _SHORT.items() for word in (name[:-1], *short.split())}


def unit_name(text: str) -> str:
    """The one name of a unit, from any usual spelling.

    >>> unit_name("Yrs"), unit_name("day")
    ('years', 'days')
    """
    word = str(text).strip().casefold().rstrip(".").removesuffix("(s)").removesuffix("s")
    if word not in _SPELLINGS:
        raise unknown("time unit", text, _DAYS)
    return _SPELLINGS[word]


def years_per(unit: str) -> float:
    """The length of a unit in years. A year is 365.25 days, and a month is a twelfth of it.

    >>> round(1 / years_per("months"), 9), round(1 / years_per("days"), 9)
    (12.0, 365.25)
    """
    return _DAYS[unit_name(unit)] / _DAYS["years"]
