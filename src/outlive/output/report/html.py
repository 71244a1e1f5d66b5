"""A document as one HTML file that needs no network."""

from collections import defaultdict
from functools import cache
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from outlive.output.plots.style import legible
from outlive.output.report.document import Document


def as_html(document: Document) -> bytes:
    """The page, in UTF-8."""
    counters: defaultdict[str, count[int]] = defaultdict(lambda: count(1))
    page = template("page.html").render(
        document=document,
        number=lambda kind: next(counters[kind]),
        kind_of=lambda block: type(block).__name__,
    )
    return page.encode()


def _cleaned(value: object) -> object:
    return legible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def template(name: str) -> Template:
    """A template by its file name."""
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_cleaned,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)
