"""A progress bar for a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from outlive.selection.parallel import Progress


@contextmanager
def progress_bar(label: str, wanted: bool = True) -> Iterator[Progress | None]:
    """A callback that draws a bar, if standard error is a terminal. The bar is cleared at the end."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
