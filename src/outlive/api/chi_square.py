"""The result of a chi-square test that has parts: by group, or by term."""

from dataclasses import dataclass

import pandas as pd

from outlive.output.summary import Printable, Summary, Table, number


@dataclass(frozen=True, eq=False, repr=False)
class ChiSquareTest(Printable):
    """A test's `statistic`, `df` and `p_value`, with a `table` of its parts."""

    title: str
    statistic: float
    df: int
    p_value: float
    _table: pd.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """The parts of the test."""
        return self._table.copy()

    def summary(self) -> Summary:
        """The result, then the table."""
        result = f"Chi-square {number(self.statistic)} on {self.df} df, p = {self.p_value:.3g}"
        shown = self._table.reset_index() if self._table.index.name else self._table
        return Summary(self.title, [result], [Table(shown)], self.notes)
