"""A design matrix: the covariate columns of one right-hand side."""

from dataclasses import dataclass, replace

from outlive.arrays import Floats, Rows


@dataclass(frozen=True, eq=False)
class Design:
    """`columns` has a row per name and a column per record. There is no intercept among them."""

    names: tuple[str, ...]
    columns: Floats
    offset: Floats | None = None

    def take(self, rows: Rows) -> "Design":
        """The design of some rows."""
        offset = None if self.offset is None else self.offset[rows]
        return replace(self, columns=self.columns[:, rows], offset=offset)
