"""Ctrl-C, and worker processes that stop with the command."""

import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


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
    if jobs in (None, 1):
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
