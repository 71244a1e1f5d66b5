"""Writing a report or a workbook: the path is checked before anything slow is done, and the file is whole."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from outlive.appraisal.case import Case
from outlive.errors import OutliveError
from outlive.io.writing import destination, write_whole
from outlive.parallel import Progress, progress_bar

if TYPE_CHECKING:
    from outlive.output.report.document import Document

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def write_report(
    path: Paths,
    compose: Callable[[str, Progress | None], "Document"],
    progress: Progress | None,
    resamples: int,
) -> Path:
    """In each file's format. `compose` takes the first file's name, and what to tell of its progress."""
    from outlive.output.report.build import FORMATS, rendered

    paths = path if isinstance(path, Sequence) and not isinstance(path, str) else [path]
    if not paths or not all(isinstance(each, str | os.PathLike) for each in paths):
        raise OutliveError('Name the report\'s file, as in "report.html" or "report.docx".')
    targets = [destination(each, FORMATS) for each in paths]
    suffixes = [target.suffix.casefold() for target in targets]
    with progress_bar("Bootstrapping", wanted=progress is None and resamples != 0) as bar:
        contents = rendered(lambda: compose(targets[0].name, progress or bar), suffixes)
    for target, suffix in zip(targets, suffixes, strict=True):
        write_whole(target, contents[suffix])
    return targets[0]


def write_workbook(path: str | os.PathLike[str], case: Callable[[], Case]) -> Path:
    """Of the appraisal that `case` makes."""
    from outlive.output.workbook.build import build
    from outlive.output.workbook.contents import Contents

    target = destination(path, [".xlsx"])
    return write_whole(target, build(Contents.of(case())))
