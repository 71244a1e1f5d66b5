"""Values that carry their first and second derivatives, so that each formula is written only once."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from typing import Any, TypeAlias, TypeVar

import numpy as np

from outlive.arrays import Bools, Floats

Values: TypeAlias = float | Floats
"""A float, or an array of floats of any shape that broadcasts with the others in a formula.

Where a derivative is taken by a complex step, the same arithmetic runs on complex numbers.
"""

_Key = TypeVar("_Key")
_ONE = 1.0
"""A variable's slope by itself. It is known by identity, so that multiplying by it costs nothing."""


class Jet:
    """A value with its derivatives by numbered variables. Absent ones are zero, and `second` has i <= j.

    A jet without derivatives costs no more than its value, so predictions use the same formulas as fits.

    >>> x = Jet.variable(3.0, 0)
    >>> square = x * x
    >>> square.value, square.first, square.second
    (9.0, {0: 6.0}, {(0, 0): 2.0})
    """

    __slots__ = ("first", "second", "value")
    __array_ufunc__ = None  # An array defers to a jet in arithmetic.

    def __init__(
        self,
        value: Values,
        first: dict[int, Values] | None = None,
        second: dict[tuple[int, int], Values] | None = None,
    ) -> None:
        self.value = value
        self.first = first or {}
        self.second = second or {}

    @classmethod
    def variable(cls, value: Values, number: int) -> "Jet":
        """The independent variable `number`."""
        return cls(value, {number: _ONE})

    def through(self, value: Values, derivatives: Callable[[], tuple[Values, Values]]) -> "Jet":
        """f(self), from f's value and a way to get f' and f'' if they are needed."""
        if not self.first:
            return Jet(value)
        slope, curvature = derivatives()
        first = {i: _times(slope, d) for i, d in self.first.items()}
        second = {key: slope * d for key, d in self.second.items()}
        _add_square(second, self.first, curvature)
        return Jet(value, first, second)

    def at(self, inputs: Sequence["Jet"]) -> "Jet":
        """The chain rule: this jet with `inputs[i]` put in place of variable i."""
        numbers = [_number(x) for x in inputs]
        if None not in numbers and len(set(numbers)) == len(numbers):
            return self._renumbered(numbers)
        result = Jet(self.value)
        for i, slope in self.first.items():
            for key, d in inputs[i].first.items():
                _add(result.first, key, _times(slope, d))
            for pair, d in inputs[i].second.items():
                _add(result.second, pair, slope * d)
        for (i, j), curvature in self.second.items():
            if i == j:
                _add_square(result.second, inputs[i].first, curvature)
            else:
                _add_cross(result.second, inputs[i].first, inputs[j].first, curvature)
        return result

    def _renumbered(self, numbers: Sequence[Any]) -> "Jet":
        second = {}
        for (i, j), d in self.second.items():
            a, b = numbers[i], numbers[j]
            second[(a, b) if a < b else (b, a)] = d
        return Jet(self.value, {numbers[i]: d for i, d in self.first.items()}, second)

    def __add__(self, other: "Jet | Values") -> "Jet":
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.first, self.second)
        first, second = self.first.copy(), self.second.copy()
        for i, d in other.first.items():
            _add(first, i, d)
        for pair, d in other.second.items():
            _add(second, pair, d)
        return Jet(self.value + other.value, first, second)

    def __mul__(self, other: "Jet | Values") -> "Jet":
        if isinstance(other, Jet):
            return Jet(self.value * other.value, {0: other.value, 1: self.value}, {(0, 1): _ONE}).at(
                (self, other)
            )
        first = {i: _times(other, d) for i, d in self.first.items()}
        return Jet(self.value * other, first, {pair: other * d for pair, d in self.second.items()})

    def __neg__(self) -> "Jet":
        return self * -1.0

    def __sub__(self, other: "Jet | Values") -> "Jet":
        return self + -other if isinstance(other, Jet) else Jet(self.value - other, self.first, self.second)

    def __rsub__(self, other: Values) -> "Jet":
        difference: Jet = -self + other
        return difference

    def __truediv__(self, other: "Jet") -> "Jet":
        inverse = 1 / other.value
        return self * other.through(inverse, lambda: (-(inverse**2), 2 * inverse**3))

    __radd__ = __add__
    __rmul__ = __mul__


def _number(x: Jet) -> int | None:
    """The number of an independent variable, or None for any other jet."""
    if len(x.first) == 1 and not x.second:
        for number, slope in x.first.items():
            return number if slope is _ONE else None
    return None


def _times(a: Values, b: Values) -> Values:
    return a if b is _ONE else b if a is _ONE else a * b


def _add(terms: dict[_Key, Values], key: _Key, term: Values) -> None:
    terms[key] = terms[key] + term if key in terms else term


def _add_square(second: dict[tuple[int, int], Values], first: dict[int, Values], factor: Values) -> None:
    """second += factor * first first'."""
    for i, a in first.items():
        scaled = _times(factor, a)
        for j, b in first.items():
            if i <= j:
                _add(second, (i, j), _times(scaled, b))


def _add_cross(
    second: dict[tuple[int, int], Values], left: dict[int, Values], right: dict[int, Values], factor: Values
) -> None:
    """second += factor * (left right' + right left')."""
    for i, a in left.items():
        scaled = _times(factor, a)
        for j, b in right.items():
            term = _times(scaled, b)
            _add(second, (i, j) if i < j else (j, i), 2 * term if i == j else term)


def where(condition: bool | Bools, chosen: Jet, other: Jet) -> Jet:
    """`chosen` where the condition holds, and `other` elsewhere."""

    def merged(a: dict[_Key, Values], b: dict[_Key, Values]) -> dict[_Key, Values]:
        return {key: np.where(condition, a.get(key, 0.0), b.get(key, 0.0)) for key in a.keys() | b.keys()}

    value = np.where(condition, chosen.value, other.value)
    return Jet(value, merged(chosen.first, other.first), merged(chosen.second, other.second))


def by_differences(
    function: Callable[..., Floats], point: Sequence[Values], steps: Sequence[Values], ndim: int
) -> Jet:
    """A function's jet by central differences, for derivatives that have no closed form.

    The function is called once, on arguments stacked along a new axis before its result's `ndim` axes.
    """
    pairs, stencil = _stencil(len(point), ndim)
    values = function(*(x + h * offsets for x, h, offsets in zip(point, steps, stencil, strict=True)))
    centre, up, down = values[0], values[1::2], values[2::2]
    bends = up + down - 2 * centre
    first = {i: (up[i] - down[i]) / (2 * h) for i, h in enumerate(steps)}
    second = {(i, i): bends[i] / h**2 for i, h in enumerate(steps)}
    for row, (i, j) in enumerate(pairs, len(point)):
        second[i, j] = (bends[row] - bends[i] - bends[j]) / (2 * steps[i] * steps[j])
    return Jet(centre, first, second)


@cache
def _stencil(size: int, ndim: int) -> tuple[list[tuple[int, int]], Floats]:
    """The pairs of variables, and each variable's offsets: none, then up and down each axis and each pair."""
    pairs, axes = list(combinations(range(size), 2)), np.eye(size)
    moves = [*axes, *(axes[i] + axes[j] for i, j in pairs)]
    offsets = np.array([np.zeros(size), *(sign * move for move in moves for sign in (1, -1))])
    return pairs, offsets.T.reshape(size, -1, *[1] * ndim)
