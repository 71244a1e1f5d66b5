"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Collection
from pathlib import Path

from outlive.errors import OutliveError, listing


def destination(path: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
    """The path, checked before any slow work is spent on its content."""
    target = Path(path).expanduser()
    if target.suffix.casefold() not in suffixes:
        raise OutliveError(f"The name {str(target)!r} must end in {listing(suffixes, last='or')}.")
    if target.is_dir():
        raise OutliveError(f"{target} is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise OutliveError(f"The folder {target.parent} does not exist. Create it, or give another path.")
    return target


def write_whole(target: Path, content: bytes) -> Path:
    """Write beside the target and then take its place, so that a failure or Ctrl-C leaves it as it was."""
    real = target.resolve()
    draft = real.with_name(f".outlive-{uuid.uuid4().hex}.part")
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
        draft.unlink(missing_ok=True)
    return target
