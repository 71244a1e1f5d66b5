"""The one exception, and the wording that refusals share."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self


@dataclass(frozen=True)
class Option:
    """An option that a message names, with any value that it suggests. `formula` is the same thing in a formula."""

    name: str
    value: object = None
    formula: str | None = None

    def __str__(self) -> str:
        value = (
            ""
            if self.value is None
            else "True"
            if self.value is True
            else json.dumps(self.value, ensure_ascii=False)
        )
        # A name such as time_unit is plainly an option without its equals sign.
        return self.formula or (self.name if "_" in self.name and not value else f"{self.name}={value}")


@dataclass(frozen=True)
class Advice:
    """Words that differ for a user of the library and a user of the command."""

    library: str
    command: str

    def __str__(self) -> str:
        return self.library


class Message(str):
    """Text as the library words it, which keeps its `parts` so that the command can spell the options its own way.

    >>> message = Message("Leave those rows out with ", Option("missing", "drop"), ".")
    >>> print(message), message.parts[1].name
    Leave those rows out with missing="drop".
    (None, 'missing')
    """

    parts: tuple[str | Option | Advice, ...]

    def __new__(cls, *parts: str | Option | Advice) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = tuple(each for part in parts for each in getattr(part, "parts", [part]))
        return message


class OutliveError(ValueError):
    """A refusal. Its `message`, made of the given `parts`, names the cause and the fix.

    >>> import outlive as ol
    >>> try:
    ...     ol.fit("Surv(time)", {"time": [1, None]}, "weibull")
    ... except ol.OutliveError as refusal:
    ...     print(refusal.options)
    ('missing',)
    """

    def __init__(self, *parts: str | Option | Advice) -> None:
        self.message = Message(*parts)
        super().__init__(str(self.message))

    @property
    def options(self) -> tuple[str, ...]:
        """The names of the options that it mentions."""
        return tuple(dict.fromkeys(part.name for part in self.message.parts if isinstance(part, Option)))


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Join items as prose, cut short after `most`.

    >>> listing(["a", "b", "c"]), listing(range(5), most=2)
    ('a, b and c', '0, 1 and 3 more')
    """
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def plural(count: int, noun: str) -> str:
    """A number of things.

    >>> plural(1, "knot"), plural(2000, "subject")
    ('1 knot', '2,000 subjects')
    """
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def unknown(kind: str, name: object, known: Iterable[str]) -> OutliveError:
    """The refusal of a name that is not among `known`, with the nearest one.

    >>> print(unknown("model", "weibul", ["weibull", "gamma"]))
    Unknown model 'weibul'. Did you mean 'weibull'? Choose from weibull or gamma.
    """
    names = list(known)
    folded = {option.casefold(): option for option in names}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.6)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    choices = f" Choose from {listing(names, most=20, last='or')}." if names else ""
    return OutliveError(f"Unknown {kind} {name!r}.{hint}{choices}")


@contextmanager
def numerical_failures(name: str) -> Iterator[None]:
    """Report a matrix that awkward data make unusable as a failed fit. Any other exception is a bug, and is raised."""
    from numpy.linalg import LinAlgError

    try:
        yield
    except LinAlgError as error:
        raise OutliveError(f"{name} cannot be fitted to these data: {str(error).lower()}.") from error
