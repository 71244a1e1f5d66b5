"""Lists, pairs and numbers, from the text of an option."""

from collections.abc import Iterable, Sequence

from outlive.data.values import normalise_label, number
from outlive.errors import OutliveError


def names(texts: Sequence[str] | None, option: str, known: Iterable[object] = ()) -> list[str]:
    """The items between commas, each once. A `known` name may have commas of its own.

    >>> names(["arm, Age, years", "sex"], "--by", known=["age, years"])
    ['arm', 'Age, years', 'sex']
    """
    whole, found = {normalise_label(name) for name in known}, []
    for text in texts or ():
        parts = text.split(",")
        while parts:
            size = next(
                (n for n in range(len(parts), 1, -1) if normalise_label(",".join(parts[:n])) in whole), 1
            )
            found.append(",".join(parts[:size]).strip())
            del parts[:size]
    if texts and not any(found):
        raise OutliveError(f"{option} is empty. Give it a value, or leave it out.")
    return list(dict.fromkeys(filter(None, found)))


def pairs(
    texts: Sequence[str] | None, option: str, example: str, known: Iterable[object] = ()
) -> dict[str, str]:
    """NAME=VALUE as a dict. A `known` name may have an equals sign of its own.

    >>> pairs(["age>=65=no", "dose=<=5"], "--reference", "arm=Placebo", known=["age>=65"])
    {'age>=65': 'no', 'dose': '<=5'}
    """
    whole, found = {normalise_label(name) for name in known}, dict[str, str]()
    for text in texts or ():
        signs = [place for place, letter in enumerate(text) if letter == "="]
        sign = next(
            (place for place in reversed(signs) if normalise_label(text[:place]) in whole),
            min(signs, default=0),
        )
        name, value = text[:sign].strip(), text[sign + 1 :].strip()
        if not (name and value):
            raise OutliveError(f"Cannot read {option} {text!r}. Write it as in {option} {example}.")
        if normalise_label(name) in map(normalise_label, found):
            raise OutliveError(f"{option} names {name} twice. Give it once.")
        found[name] = value
    return found


def numbers(text: str, option: str) -> list[float]:
    """The numbers between commas."""
    return [one_number(part, option) for part in text.split(",")]


def one_number(text: str, option: str) -> float:
    """A finite number."""
    value = number(text)
    if not abs(value) < float("inf"):
        raise OutliveError(f"{option} needs a number, not {text.strip()!r}.")
    return value
