"""Worker processes that stop with the command."""

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def workers(jobs: int | None) -> Iterator[None]:
    """Start the pool that joblib will go on to use, and kill it if the command is stopped.

    A terminal sends Ctrl-C to the workers too, and each would print a traceback. A process inherits an
    ignored signal, so it is ignored for the moment in which they start.
    """
    if jobs in (None, 1):
        yield
        return
    from joblib import Parallel, delayed
    from joblib.externals.loky import get_reusable_executor

    on_terminate = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        started = Parallel(n_jobs=jobs, return_as="generator")([delayed(int)()])
        signal.signal(signal.SIGINT, on_interrupt)
        list(started)
        yield
    except (KeyboardInterrupt, SystemExit):
        warnings.filterwarnings("ignore", module="joblib")  # It would report the abandoned jobs.
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
        raise
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        signal.signal(signal.SIGTERM, on_terminate)
