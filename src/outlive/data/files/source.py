"""The bytes of a local file or stream, and the limits on what is read."""

import io
import os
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
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\xfd7zXZ": "lzma"}


def source_name(source: Source) -> str:
    """What a message calls the source."""
    if source == "-":
        return "standard input"
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "the file"


def source_bytes(source: Source) -> bytes:
    """The whole content, unpacked if it is compressed."""
    if isinstance(source, str | os.PathLike):
        content = _drain(sys.stdin.buffer) if source == "-" else _file_bytes(os.fspath(source))
    elif hasattr(source, "read"):
        content = _drain(source)
    else:
        raise OutliveError(f"Give a path or an open file, not a {type(source).__name__}.")
    for mark, module in _COMPRESSIONS.items():
        if content.startswith(mark):
            return _drain(import_module(module).open(io.BytesIO(content)))
    return content


def plain_file(source: Source) -> Path | None:
    """The source's path, if it is an ordinary file that is not compressed."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    path = Path(source).expanduser().absolute()
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return None if stream.read(5).startswith(tuple(_COMPRESSIONS)) else path


def check_bytes(size: int, what: str = "It holds") -> None:
    if size > MOST_BYTES:
        raise OutliveError(f"{what} more than the limit of {MOST_BYTES / 1e6:g} MB. {SMALLER}")


def check_shape(rows: int, columns: int, most_cells: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > most_cells:
        raise OutliveError(
            f"It spans {rows:,} rows and {columns:,} columns, and the limits are {MOST_COLUMNS:,} columns "
            f"and {most_cells:,} cells. {SMALLER}"
        )


def _file_bytes(name: str) -> bytes:
    if "://" in name:
        raise OutliveError("Only local files are read. Download it, and give its path.")
    path = Path(name).expanduser()
    if path.is_dir():
        raise OutliveError("It is a folder. Give the path of a file in it.")
    try:
        check_bytes(path.stat().st_size)
        with path.open("rb") as stream:
            return path.read_bytes() if path.is_file() else _drain(stream)
    except OSError as error:
        raise OutliveError(f"{error.strerror}. Check the path.") from None


def _drain(stream: IO[bytes] | IO[str]) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(1 << 20):
        content.write(chunk.encode() if isinstance(chunk, str) else chunk)
        check_bytes(content.tell())
    return content.getvalue()
