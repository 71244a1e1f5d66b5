"""What the headings of a published life table say about each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from outlive.data.files.layout import Table
from outlive.data.life_table import SEX_WORDS

_MEASURES = {
    "qx": r"\b\d*n?qx?\b|probdeath|probabilit(?!.*surviv)|\bprob\b(?!.*surviv)",
    "other": r"\b[n\d]?[ldetap]x\b|expect\w* of life|expectancy|lifexp|lived|surv|number|\bdeaths\b(?! per)",
    "mx": r"\b[n\d]?mx\b|\brates?\b|hazard|\bmux?\b|deaths per|deathrate",
}
_ROLES = {
    "age": r"(exact |start |attained )?ages?(group)?\b.*|x",
    "sex": r"sex|gender",
    "year": r"(calendar )?(years?|(time )?period)",
    "indicator": r"indic de|indicator|demographic indicator",
}
_PER = re.compile(r"\b(?:per|x) ?(10{0,2}(?: ?000)+|100)\b|\b(1 ?000|100 ?000) ?n?[qm]x")


@dataclass(frozen=True)
class Heading:
    """A column's own words, and those of the titles and group names over it, nearest first."""

    name: str
    own: str
    over: Sequence[str]

    @property
    def role(self) -> str | None:
        """Whether the column holds the "age", "sex", "year" or "indicator"."""
        return next((role for role, words in _ROLES.items() if re.fullmatch(words, self.own)), None)

    @property
    def sex(self) -> str:
        for place, text in enumerate((self.own, *self.over)):
            # In a title, a lone m or f is no sex.
            words = [word for word in text.split() if len(word) > 1 or place == 0]
            if sexes := {SEX_WORDS[word] for word in words if word in SEX_WORDS}:
                return sexes.pop() if len(sexes) == 1 else "both"
            if place == 0 and re.search(r"\b(both|total|persons|all)\b", text):
                break
        return "both"

    @property
    def measure(self) -> str | None:
        """Whether it holds "qx", "mx" or "other" figures. Titles speak only for one named by sex or year."""
        bare = self.own.isdigit() or any(word in SEX_WORDS for word in self.own.split())
        for text in (self.own, *(self.over if bare else ())):
            if found := next((name for name, words in _MEASURES.items() if re.search(words, text)), None):
                return found
        return None

    def per(self, titles: bool) -> float:
        """The number of people that a value is quoted for."""
        for text in (self.own, *(self.over if titles else ())):
            if match := _PER.search(text):
                return float((match[1] or match[2]).replace(" ", ""))
            if re.search(r"\bper ?cent", text):
                return 100.0
        return 1.0

    def under(self, indicator: str) -> "Heading":
        """For the rows of a long table that have this indicator."""
        return replace(self, own=f"{self.own} {_words(indicator)}".strip())

    def says(self, pattern: str) -> bool:
        return any(re.search(pattern, text) for text in (self.own, *self.over))


def headings(table: Table, below: Sequence[Sequence[str]]) -> list[Heading]:
    """Each column's heading. `below` are further rows of the header."""
    found = []
    for j in range(table.body.shape[1]):
        own = " ".join(row[j] for row in (table.names, table.units, *below) if j < len(row))
        over = [_spanning(row, j, table.separator == " ") for row in reversed(table.above)]
        over = [_spanning(table.names, j, False)] * bool(below) + over
        # Under a name that spans two rows, such as Age, the lower cell is empty.
        own = own.strip() or next((row[j] for row in table.above[-1:] if j < len(row)), "")
        found.append(Heading(own or table.name(j), _words(own), [_words(text) for text in over]))
    return found


def _spanning(row: Sequence[str], column: int, split_at_spaces: bool) -> str:
    """The cell that covers a column, or the whole row if it is a title that the separator has split."""
    filled = [cell for cell in row if cell]
    prose = (
        filled
        and all(row[: len(filled)])
        and " " in row[0]
        and not re.fullmatch(_ROLES["age"], _words(row[0]))
    )
    if prose or split_at_spaces:
        return " ".join(filled)
    return next((cell for cell in reversed(row[: column + 1]) if cell), "")


def _words(text: str) -> str:
    """Lower-case words, with the usual symbols spelled one way.

    >>> _words("q(x)_Males, per 1,000"), _words("qxFemale (%)")
    ('qx males per 1 000', 'qx female percent')
    """
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]{2})", " ", text).casefold()
    text = text.replace("%", " percent ").replace("‰", " per 1000 ").replace("×", " x ")
    text = " ".join(re.findall(r"[^\W_]+", text))
    text = text.replace("per thousand", "per 1000").replace("per 100k", "per 100000")
    return re.sub(r"\b(n?[qmldeltp]) x\b(?! ?\d)", r"\1x", text)
