"""The time at which a cumulative hazard reaches a given value."""

from collections.abc import Callable

import numpy as np

from outlive.families.jet import Values

_EXTREME_LOG_TIME = 680.0
"""About 1e295, which leaves room for a large rate to multiply it."""


def time_of(target: Values, cumhaz: Callable[[Values], Values], hazard: Callable[[Values], Values]) -> Values:
    """Solve H(t) = target elementwise, by Newton steps on log H against log t inside a shrinking bracket.

    The answer is infinite where H never gets there.

    >>> time_of(np.array([4.0]), lambda t: t**2, lambda t: 2 * t).round(9)
    array([2.])
    """
    with np.errstate(all="ignore"):
        reachable = cumhaz(np.exp(_EXTREME_LOG_TIME) + np.zeros(np.shape(target))) >= target
        wanted = np.log(np.broadcast_to(target, np.shape(reachable)))
        done = ~reachable | ~np.isfinite(wanted)
        x = np.zeros(wanted.shape)
        low, high, last_gap = x - _EXTREME_LOG_TIME, x + _EXTREME_LOG_TIME, x + np.inf
        for step in range(200):
            time = np.exp(x)
            level = cumhaz(time)
            gap = np.log(level) - wanted
            low, high = np.where(gap < 0, x, low), np.where(gap < 0, high, x)
            move = -gap * level / (time * hazard(time))
            newton = x + np.clip(move, -(2.0 ** (step + 2)), 2.0 ** (step + 2))
            arrived = (np.abs(move) < 1e-9) & (np.abs(gap) < 1e-6)
            trusted = arrived | ((low < newton) & (newton < high) & (np.abs(gap) < last_gap))
            halfway = np.clip((low + high) / 2, x - 2.0 ** (step + 1), x + 2.0 ** (step + 1))
            x = np.where(done, x, np.where(trusted, newton, halfway))
            last_gap = np.where(trusted, np.abs(gap) * 0.7, np.inf)
            done = done | arrived | (high - low < 1e-13)
            if np.all(done):
                break
        return np.where(target <= 0, 0.0, np.where(reachable & (wanted < np.inf), np.exp(x), np.inf))
