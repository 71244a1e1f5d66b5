"""Writing a file whole or not at all."""

import os
import shutil
import stat
import uuid
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from outlive.data.files.source import at_home
from outlive.errors import OutliveError, listing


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
