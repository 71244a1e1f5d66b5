"""Writing a file whole or not at all."""

import os
import shutil
import stat
import uuid
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from outlive.errors import OutliveError, listing
from outlive.io.source import at_home


def destination(path: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
    """The path, checked before any slow work is spent on its content."""
    target = at_home(path)
    if "\0" in str(target):
        raise OutliveError(f"The name {str(target)!r} has a null character. Give another path.")
    if target.suffix.casefold() not in suffixes:
        raise OutliveError(f"The name {str(target)!r} must end in {listing(suffixes, last='or')}.")
    try:
        if stat.S_ISDIR(target.stat().st_mode):
            raise OutliveError(f"{target} is a folder. Give the name of a file.")
    except (FileNotFoundError, NotADirectoryError):
        if not (folder := target.resolve().parent).is_dir():
            shown = folder if target.is_symlink() else target.parent
            raise OutliveError(
                f"The folder {shown} does not exist. Create it, or give another path."
            ) from None
    except OSError as error:
        raise OutliveError(f"Cannot write {target}: {error.strerror}. Give another path.") from None
    return target


def draft_beside(target: Path) -> Path:
    """A new name in the target's folder."""
    return target.with_name(f".outlive-{uuid.uuid4().hex}.part")


def write_whole(target: Path, content: bytes) -> Path:
    """Write beside the target and then take its place, so that a failure or Ctrl-C leaves it as it was."""
    real = target.resolve()
    draft = draft_beside(real)
    try:
        draft.write_bytes(content)
        if real.exists():
            shutil.copymode(real, draft)
        draft.replace(real)
    except OSError as error:
        raise OutliveError(
            f"Cannot write {target}: {error.strerror}. Is it open in another program?"
        ) from error
    finally:
        with suppress(OSError):  # It has taken the target's place, or could not be made.
            draft.unlink()
    return target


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
