"""The recursion z[j] = z[j − 1] M[j] + d[j], solved by merging steps in pairs. It never inverts a matrix."""

from collections.abc import Callable, Sequence

import numpy as np

from outlive.arrays import Floats, Ints

_BATCH = 20_000
"""About how many inputs are carried through the steps at once, which bounds the memory."""


def running_product(start: Floats, matrices: Floats) -> Floats:
    """A row for each j: `start` M[1] ... M[j]. M[0] is not used."""
    inputs = np.zeros((len(matrices), len(start)))
    inputs[0] = start
    return _scan(_products(matrices), inputs, _times)


def running_squares(matrices: Floats, unit: Ints, step: Ints, inputs: Floats) -> Floats:
    """Σ z[j]ᵀ z[j] over units, for each j. Each unit's z starts at 0, and gains its `inputs` at their `step`.

    The sum follows the same matrices, so a unit's own z is needed only at its inputs.
    """
    levels, added = _products(matrices), np.zeros(matrices.shape)
    keys, inputs = _summed(unit * len(matrices) + step, inputs)
    unit, step = np.divmod(keys, len(matrices))
    for batch in np.split(np.arange(len(unit)), np.unique(unit.searchsorted(unit[_BATCH::_BATCH]))):
        if len(batch):
            at, own = step[batch], inputs[batch]
            before = _times(_entering(levels, unit[batch], at, own), matrices[at])
            change = before[:, :, None] * own[:, None, :] + own[:, :, None] * (before + own)[:, None, :]
            steps, total = _summed(at, change)
            added[steps] += total
    return _scan(levels, added, lambda squares, by: by.swapaxes(1, 2) @ squares @ by)


def _products(matrices: Floats) -> list[Floats]:
    """The products of aligned blocks of 1, 2, 4... steps. An odd number of blocks gains an identity."""
    levels = []
    while len(matrices) > 1:
        if len(matrices) % 2:
            matrices = np.concatenate([matrices, np.eye(matrices.shape[1])[None]])
        levels.append(matrices)
        matrices = matrices[::2] @ matrices[1::2]
    return levels


def _times(rows: Floats, matrices: Floats) -> Floats:
    product: Floats = np.einsum("ni,nij->nj", rows, matrices)
    return product


def _summed(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    """The distinct keys in order, and the sum of each one's values."""
    order = keys.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[starts]], np.add.reduceat(values[order], starts)


def _scan(levels: Sequence[Floats], inputs: Floats, apply: Callable[[Floats, Floats], Floats]) -> Floats:
    """The value after every step, written over the inputs."""
    if (size := len(inputs)) > 1:
        matrices = levels[0][:size]
        inputs[1::2] += apply(inputs[: size - 1 : 2], matrices[1::2])
        _scan(levels[1:], inputs[1::2], apply)
        inputs[2::2] += apply(inputs[1 : size - 1 : 2], matrices[2::2])
    return inputs


def _entering(levels: Sequence[Floats], unit: Ints, block: Ints, gained: Floats) -> Floats:
    """Each unit's z at the start of some blocks, given what it `gained` by the end of each. They are in order."""
    if (unit[1:] != unit[:-1]).all():
        return np.zeros(gained.shape)
    left, right = np.flatnonzero(block % 2 == 0), np.flatnonzero(block % 2)
    new = np.r_[True, (unit[1:] != unit[:-1]) | (block[1:] // 2 != block[:-1] // 2)]
    second = np.flatnonzero(~new)
    carried = gained.copy()
    carried[left] = _times(gained[left], levels[0][block[left] + 1])
    carried[second - 1] += carried[second]
    entering: Floats = _entering(levels[1:], unit[new], block[new] // 2, carried[new])[new.cumsum() - 1]
    entering[right] = _times(entering[right], levels[0][block[right] - 1])
    entering[second] += gained[second - 1]
    return entering
