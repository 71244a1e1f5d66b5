"""The process around the command: its streams, how it spells options, and its workers."""

import errno
import io
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TextIO

from outlive.errors import Advice, Message, Option, OutliveError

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


def flag(name: str) -> str:
    """The command's option for a keyword of the library."""
    return "--" + name.removeprefix("n_").replace("_", "-")


def for_command(text: str, *, prefix: str = "", beside_formula: Collection[str] = ()) -> str:
    """A message with its options as they are typed, after any `prefix` to their names.

    A piece of a formula stays as it is, and the options in `beside_formula` are given beside it.

    >>> for_command(Message("Pass ", Option("missing", "drop"), " or ", Option("by"), "."))
    'Pass --missing drop or --by.'
    """

    def spelt(part: str | Option | Advice) -> str:
        if not isinstance(part, Option):
            return part.command if isinstance(part, Advice) else part
        typed = " ".join([flag(prefix + part.name), *_typed(part.value)])
        if part.formula is None:
            return typed
        return f"{part.formula} ({typed})" if part.name in beside_formula else part.formula

    return "".join(map(spelt, text.parts)) if isinstance(text, Message) else text


def _typed(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [shlex.quote(f"{key}={each}") for key, each in value.items()]
    if value in (".", ","):
        return [repr(value)]
    return [] if value is None or value is True else [shlex.quote(str(value))]


@contextmanager
def starting_up() -> Iterator[None]:
    """Ctrl-C exits at once. There is nothing to tidy yet, and an import may turn it into another error."""
    before = signal.getsignal(signal.SIGINT)
    if before is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def workers(jobs: int | None) -> Iterator[None]:
    """Start the pool that joblib will go on to use, and kill it if the command is stopped."""
    if jobs in (None, 0, 1):  # The command refuses 0.
        yield
        return
    from joblib import Parallel, delayed
    from joblib.externals.loky import get_reusable_executor

    on_terminate = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with _interrupts_held():
            started = Parallel(n_jobs=jobs, return_as="generator")([delayed(int)()])
        list(started)
        yield
    except (KeyboardInterrupt, SystemExit):
        warnings.filterwarnings("ignore", module="joblib")  # It would report the abandoned jobs.
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
        raise
    finally:
        signal.signal(signal.SIGTERM, on_terminate)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C waits until the end. Workers inherit the block for good, and so print no tracebacks."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    from joblib.externals.loky.backend import resource_tracker as loky_tracker

    # Starting either of these would lift the block.
    resource_tracker.ensure_running()
    loky_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
