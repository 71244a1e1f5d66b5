"""What a frame carries in `attrs` about its file: the row numbers that a refusal quotes, and notes."""

import json
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from outlive.arrays import Ints

_KEY = "file_rows"


def record_file_rows(frame: pd.DataFrame, numbers: pd.Index) -> None:
    """Note the file's row numbers, which rise, for the rows of a frame that has a plain index."""
    unbroken = numbers[-1] - numbers[0] < len(numbers)
    shifts = np.asarray(numbers[:1] if unbroken else numbers - np.arange(len(numbers)))
    starts = np.flatnonzero(np.diff(shifts, prepend=-1))
    sampled = _sampled_labels(len(frame))
    sums = {str(name): _checksums(column, sampled) for name, column in islice(frame.items(), 8)}
    witness = max(sums, key=lambda name: len(set(sums[name])))
    frame.attrs[_KEY] = json.dumps(
        [len(frame), starts.tolist(), shifts[starts].tolist(), witness, sums[witness].hex()]
    )


def file_rows(frame: pd.DataFrame, positions: ArrayLike) -> Ints | None:
    """The row numbers that a spreadsheet shows for these positions in a frame from `read`.

    They survive filtering and sorting. None where the frame is from no file, or its rows were renumbered.
    """
    if _KEY not in frame.attrs or frame.index.dtype.kind != "i" or frame.index.name is not None:
        return None
    size, starts, shifts, witness, sums = json.loads(frame.attrs[_KEY])
    labels = frame.index.to_numpy()
    if not (frame.index.is_unique and ((labels >= 0) & (labels < size)).all()):
        return None
    if list(frame.columns).count(witness) == 1:
        found = frame.index.get_indexer(pd.Index(_sampled_labels(size)))
        expected = np.frombuffer(bytes.fromhex(sums), np.uint8)[found >= 0]
        if _checksums(frame[witness], found[found >= 0]) != expected.tobytes():
            return None
    elif len(frame) < size and frame.index.equals(pd.RangeIndex(len(frame))):
        return None
    wanted = labels[np.asarray(positions, dtype=np.intp)]
    numbers: Ints = wanted + np.asarray(shifts)[np.searchsorted(starts, wanted, side="right") - 1]
    return numbers


def _sampled_labels(size: int) -> Ints:
    return np.linspace(0, size - 1, min(size, 48)).round().astype(np.intp)


def _checksums(column: pd.Series, positions: Ints) -> bytes:
    return bytes(
        crc32(str(value).encode(errors="replace")) & 0xFF
        for value in map(column.array.__getitem__, positions.tolist())
    )


_NOTES_KEY = "file_notes"


class ColumnNote(NamedTuple):
    """A note on how a column was read, in two wordings: without any of its labels, and quoting some."""

    column: str
    plain: str
    quoting: str


def record_notes(frame: pd.DataFrame, general: Sequence[str], by_column: Sequence[ColumnNote]) -> None:
    """Attach a file's notes: in full for whoever holds the rows, and by column for a model to choose from."""
    if general or by_column:
        frame.attrs["notes"] = "\n".join([*general, *(note.quoting for note in by_column)])
        frame.attrs[_NOTES_KEY] = json.dumps([general, by_column])


def recorded_notes(data: object) -> tuple[list[str], list[ColumnNote]]:
    """The notes on the file that a frame was read from: those that quote no cell, and those on one column."""
    record = data.attrs.get(_NOTES_KEY) if isinstance(data, pd.DataFrame) else None
    general, by_column = json.loads(record) if record else ([], [])
    return general, [ColumnNote(*note) for note in by_column]
