"""What the usual endpoints, and the states that they bound, are called."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple


class EndpointName(NamedTuple):
    """`key` is short, and safe in a spreadsheet's names. `state` lies between the curve and the next one inwards."""

    key: str
    label: str
    state: str


OVERALL, ALIVE, ON_TREATMENT = "os", "alive", "on treatment"
USUAL = {
    each.key: each
    for each in (
        EndpointName("ttd", "Time on treatment", ON_TREATMENT),
        EndpointName("tot", "Time on treatment", ON_TREATMENT),
        EndpointName("pfs", "Progression-free survival", "progression-free"),
        EndpointName("dfs", "Disease-free survival", "disease-free"),
        EndpointName("efs", "Event-free survival", "event-free"),
        EndpointName("rfs", "Recurrence-free survival", "recurrence-free"),
        EndpointName(OVERALL, "Overall survival", "progressed"),
    )
}
"""Innermost first."""
TRANSITIONS = {
    (0, 1): EndpointName("progression", "Time to progression", ""),
    (0, 2): EndpointName("death", "Time to death without progression", ""),
    (1, 2): EndpointName("post_progression", "Survival after progression", ""),
}
"""Those of an illness–death model, by the numbers of their states."""
_ABBREVIATIONS = {"progression": "TTP", "post_progression": "PPS"}


def short_name(key: str) -> str:
    """An endpoint's key in a heading.

    >>> short_name("pfs"), short_name("post_progression")
    ('PFS', 'PPS')
    """
    return key.upper() if key in USUAL else _ABBREVIATIONS.get(key, key.replace("_", " "))


def safe_key(text: str, taken: Collection[str] = (), otherwise: str = "item") -> str:
    """Lower-case ASCII for a spreadsheet's name, numbered if it is taken.

    >>> safe_key("Progression-free"), safe_key("Ω", ["item"])
    ('progression_free', 'item_2')
    """
    key = re.sub(r"[^a-z0-9]+", "_", text.casefold())[:24].strip("_")
    key = key if key[:1].isalpha() else f"{otherwise}{key}"
    return next(
        each for each in (key, *(f"{key}_{j}" for j in range(2, len(taken) + 3))) if each not in taken
    )


def names_for(states: Sequence[str]) -> list[EndpointName]:
    """The endpoints of living states that are listed innermost first. The last is overall survival.

    >>> [each.key for each in names_for(["On treatment", "progression free", "progressed"])]
    ['ttd', 'pfs', 'os']
    """
    last = EndpointName(OVERALL, USUAL[OVERALL].label if len(states) > 1 else "Survival", states[-1])
    names: list[EndpointName] = []
    for state in states[:-1]:
        word, taken = safe_key(state), [OVERALL, *(each.key for each in names)]
        like = (each for each in USUAL.values() if word == each.key or word.startswith(safe_key(each.state)))
        usual = next((each for each in like if each.key not in taken), None)
        names.append(
            usual._replace(state=state)
            if usual
            else EndpointName(safe_key(state, taken, "endpoint"), state, state)
        )
    return [*names, last]
