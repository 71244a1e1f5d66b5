"""A document as one HTML file that needs no network."""

from collections import defaultdict
from itertools import count

from outlive.output.report.document import Document
from outlive.output.report.templates import template


def as_html(document: Document) -> bytes:
    """The page, in UTF-8."""
    counters: defaultdict[str, count[int]] = defaultdict(lambda: count(1))
    page = template("page.html").render(
        document=document,
        number=lambda kind: next(counters[kind]),
        kind_of=lambda block: type(block).__name__,
    )
    return page.encode()
