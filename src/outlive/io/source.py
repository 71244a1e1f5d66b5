"""The bytes of a local file or stream, their encoding, and the limits on what is read."""

import io
import os
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import IO, TypeAlias

from outlive.errors import OutliveError

Source: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str]

MOST_BYTES = 500_000_000
MOST_COLUMNS = 5_000
MOST_CELLS = 100_000_000
MOST_SHEET_CELLS = 20_000_000

SMALLER = "Save only the rows and columns that the analysis needs."
NOT_A_TABLE = "It is not a table in a format that can be read. Save it as xlsx, or as CSV in UTF-8."
_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]": "bz2", rb"\xfd7zXZ": "lzma"}
# Latin-1 comes last for the five bytes that Python's cp1252 lacks, so that no two labels become one.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def source_name(source: Source) -> str:
    """What a message calls the source."""
    if source == "-":
        return "standard input"
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "the file"


def opened(source: Source) -> IO[bytes]:
    """A new stream of the content that can be read again, unpacked if it is compressed."""
    stream: IO[bytes]
    if source == "-":
        stream = _copy(sys.stdin.buffer if sys.stdin else io.BytesIO())
    elif isinstance(source, str | os.PathLike):
        stream = _opened_file(os.fspath(source))
    elif hasattr(source, "read"):
        stream = _copy(source)
    else:
        raise OutliveError(f"Give a path or an open file, not a {type(source).__name__}.")
    for mark, module in _COMPRESSIONS.items():
        if re.match(mark, first_bytes(stream)):
            with stream:
                return _copy(import_module(module).open(stream))
    return stream


def at_home(path: str | os.PathLike[str]) -> Path:
    """The path with a leading ~ expanded. `Path.expanduser` fails on a name such as ~trial.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def first_bytes(stream: IO[bytes]) -> bytes:
    """Enough to tell the format. The stream stays at its start."""
    start = stream.read(32)
    stream.seek(0)
    return start


def encoding_of(text: bytes) -> str:
    """Unicode if the text is valid as that, or else Western Windows text.

    >>> encoding_of("é".encode()), encoding_of("é".encode("cp1252"))
    ('utf_8', 'cp1252')
    """
    from charset_normalizer import from_bytes

    # With chunks of no size nothing is judged by its look, which fails on short labels: the first that fits wins.
    return from_bytes(text, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False)[
        0
    ].encoding


def check_bytes(size: int, what: str = "It holds") -> None:
    if size > MOST_BYTES:
        raise OutliveError(f"{what} more than the limit of {MOST_BYTES / 1e6:g} MB. {SMALLER}")


def check_shape(rows: int, columns: int, most_cells: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > most_cells:
        raise OutliveError(
            f"It spans {rows:,} rows and {columns:,} columns, and the limits are {MOST_COLUMNS:,} columns "
            f"and {most_cells:,} cells. {SMALLER}"
        )


def _opened_file(name: str) -> IO[bytes]:
    if "://" in name:
        raise OutliveError("Only local files are read. Download it, and give its path.")
    path = at_home(name).absolute()
    try:
        if path.is_dir():
            raise OutliveError("It is a folder. Give the path of a file in it.")
        check_bytes(path.stat().st_size)
        if path.is_file():
            return path.open("rb")
        with path.open("rb") as pipe:
            return _copy(pipe)
    except OSError as error:
        raise OutliveError(f"{error.strerror}. Check the path.") from None


def _copy(stream: IO[bytes] | IO[str]) -> io.BytesIO:
    content = io.BytesIO()
    while chunk := stream.read(1 << 20):
        content.write(chunk.encode() if isinstance(chunk, str) else chunk)
        check_bytes(content.tell())
    content.seek(0)
    return content
