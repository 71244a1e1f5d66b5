"""The one exception, and the wording that refusals share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class OutliveError(ValueError):
    """A refusal. Its message names the cause and the fix."""


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Join items as prose, cut short after `most`.

    >>> listing(["a", "b", "c"]), listing(range(5), most=2)
    ('a, b and c', '0, 1 and 3 more')
    """
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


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
