"""From a comparison to the content of its report's files."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import count

from matplotlib import style

from outlive.output.report.context import Context, Request, attempted
from outlive.output.report.document import Document, Section, template
from outlive.output.report.extrapolation import extrapolation
from outlive.output.report.fit import criteria, data, fit, proportional_hazards, subtitle
from outlive.output.report.methods import methods, parameters
from outlive.output.report.summary import summary
from outlive.parallel import Progress
from outlive.selection.grouped import GroupedRanking
from outlive.version import __version__


def as_html(document: Document) -> bytes:
    """The page, in UTF-8."""
    counters: defaultdict[str, count[int]] = defaultdict(lambda: count(1))
    page = template("page.html").render(
        document=document,
        number=lambda kind: next(counters[kind]),
        kind_of=lambda block: type(block).__name__,
    )
    return page.encode()


_SECTIONS = {
    "Summary": summary,
    "Data": data,
    "Proportional hazards": proportional_hazards,
    "Criteria": criteria,
    "Fit": fit,
    "Extrapolation": extrapolation,
    "Parameters": parameters,
    "Methods": methods,
}


def _as_word(document: Document) -> bytes:
    from outlive.output.report.word import as_word

    return as_word(document)


FORMATS = {".html": as_html, ".docx": _as_word}


def rendered(
    study: GroupedRanking,
    request: Request,
    suffixes: Iterable[str],
    n_jobs: int | None,
    progress: Progress | None,
) -> dict[str, bytes]:
    """The report in each format. The user's Matplotlib settings do not reach it."""
    context = Context.of(study, request, n_jobs, progress)
    with style.context("default"), warnings.catch_warnings():
        # A browser has its own fonts, and titles and legends are not drawn by Matplotlib.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        document = compose(context)
        return {suffix: FORMATS[suffix](document) for suffix in dict.fromkeys(suffixes)}


def compose(context: Context) -> Document:
    """Every section, or the reason why it cannot be made."""
    sections = [
        Section(title, list(attempted("This section", partial(make, context))))
        for title, make in _SECTIONS.items()
    ]
    title = str(context.request.title or "Comparison of survival models")
    return Document(title, subtitle(context), sections, f"outlive {__version__}")
