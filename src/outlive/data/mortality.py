"""What a life table expects of each row of a sample."""

from dataclasses import dataclass, replace

import numpy as np

from outlive.arrays import Floats, Ints, Rows
from outlive.data.life_table import LifeTable


@dataclass(frozen=True, eq=False)
class Mortality:
    """Each row's `age` in years at time 0, and its `sex` as the table codes it.

    Times are in the sample's unit, whose length is `years`, with a row along the last axis.
    """

    table: LifeTable
    age: Floats
    sex: Ints
    years: float

    def hazard(self, times: Floats) -> Floats:
        """The expected hazard of each row at a time of its own."""
        return self.table.extended.hazard(self.age + self.years * times, self.sex) * self.years

    def cumhaz(self, times: Floats) -> Floats:
        """That hazard, accumulated from time 0."""
        with np.errstate(all="ignore"):
            start = self.table.extended.cumhaz(self.age, self.sex)
            accrued = self.table.extended.cumhaz(self.age + self.years * times, self.sex) - start
        return np.where(times < np.inf, accrued, np.inf)

    def take(self, rows: Rows) -> "Mortality":
        """That of some rows."""
        return replace(self, age=self.age[rows], sex=self.sex[rows])
