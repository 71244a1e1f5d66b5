"""The files that a command reads and writes."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from outlive.data.files.source import at_home
from outlive.errors import OutliveError
from outlive.output.writing import draft_beside


def check_outputs(targets: Sequence[Path], inputs: Iterable[str | None]) -> None:
    """Refuse, before any slow work, a target that is an input, is named twice or cannot be written."""
    sources = [source for source in inputs if source]
    for index, target in enumerate(targets):
        real = target.resolve()
        if any(_is_same(real, source) for source in sources):
            raise OutliveError(
                f"{target} is an input, and would be overwritten. Give the output another name."
            )
        if real in (other.resolve() for other in targets[:index]):
            raise OutliveError(f"{target} is named twice as an output. Give each its own name.")
        if real.exists() and not os.access(real, os.W_OK):
            raise OutliveError(f"Cannot write {target}: permission is denied. Give another path.")
        trial = draft_beside(real)
        try:
            trial.touch()
            trial.unlink()
        except OSError as error:
            raise OutliveError(f"Cannot write {target}: {error.strerror}. Give another path.") from None


def _is_same(target: Path, source: str) -> bool:
    with suppress(OSError):
        read = os.fstat(0) if source == "-" else at_home(source).stat()
        return os.path.samestat(target.stat(), read)
    return False


def without_folders(path: str) -> str:
    """A path as a report may show it: an absolute one would give away the user's folders."""
    place = at_home(path)
    return place.name if place.is_absolute() else path
