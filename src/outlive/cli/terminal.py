"""Standard output for results, and standard error for everything else."""

import errno
import io
import os
import sys
from typing import TextIO

from outlive.errors import OutliveError

# Windows reports a pipe that nobody reads as EINVAL.
_NO_READER = (errno.EPIPE, errno.EINVAL, errno.EBADF)


def prepare_streams() -> None:
    """Let any text be printed, by Typer too: a closed stream discards it, and an old encoding escapes it."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def emit(text: str, *, is_data: bool = False) -> None:
    """Print a result. Data are UTF-8 in every locale."""
    _write(sys.stdout, text, "utf-8" if is_data else sys.stdout.encoding)


def remark(text: str) -> None:
    """Print a note beside the results."""
    _write(sys.stderr, f"{text}\n", sys.stderr.encoding)


def complain(message: str) -> None:
    """Print a refusal, on one line and without any character that would steer a terminal."""
    remark("Error: " + "".join(letter if letter.isprintable() else " " for letter in message))


def _write(stream: TextIO, text: str, encoding: str) -> None:
    """When the reader has gone, as `head` does, the rest is discarded and files are still written."""
    try:
        stream.flush()
        stream.buffer.write(text.encode(encoding, "backslashreplace"))
        stream.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if error.errno not in _NO_READER:
            raise OutliveError(f"Cannot write the output: {error.strerror}.") from None
