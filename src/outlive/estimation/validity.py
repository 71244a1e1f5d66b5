"""The constraint that survival never rises, at any time, for any row's covariates."""

import numpy as np

from outlive.arrays import Floats
from outlive.estimation.model import SampleModel

_MARGIN = 1e-7
"""How far inside the constraint a fit is kept, so that rounding never makes a hazard negative."""


class MonotonicityConstraint:
    """Works on centred coefficients. `patterns` has a column for each distinct row of ancillary covariates."""

    def __init__(self, model: SampleModel) -> None:
        self.model = model
        pairs = enumerate(zip(model.spans, model.designs, strict=True))
        ancillary = [(span, d) for j, (span, d) in pairs if d is not None and j != model.family.location]
        self.patterns, self.offsets = np.zeros((model.size, 1)), np.zeros((model.size, 1))
        if ancillary:
            # A baseline's row holds its parameter's offset until the distinct rows have been found.
            rows = np.zeros((model.size, len(model.sample)))
            for span, design in ancillary:
                rows[span.start] = 0.0 if design.offset is None else design.offset
                rows[span.start + 1 : span.stop] = design.columns - design.means[:, None]
            self.offsets = np.unique(rows, axis=1)
            self.patterns = self.offsets.copy()
        self.patterns[model.baselines] = 1.0

    @classmethod
    def of(cls, model: SampleModel) -> "MonotonicityConstraint | None":
        """None for a family whose every curve is valid."""
        return cls(model) if model.family.constrained else None

    def _least(self, point: Floats) -> tuple[float, Floats]:
        """The quantity that must not be negative, where it is least, and its gradient."""
        spans = self.model.spans
        values = [point[span] @ self.patterns[span] + self.offsets[span.start] for span in spans]
        with np.errstate(all="ignore"):
            factors = np.broadcast_arrays(*self.model.family.weakest(*values), values[0])[:-1]
        totals = np.sum(np.multiply(factors, values), axis=0)
        worst = totals.argmin()
        row = [
            factor[worst] * self.patterns[span, worst] for factor, span in zip(factors, spans, strict=True)
        ]
        return float(totals[worst]), np.concatenate(row)

    def cut(self, point: Floats) -> tuple[Floats, float] | None:
        """The linear constraint that a point breaks worst, if it breaks any."""
        least, row = self._least(point)
        return (row, _MARGIN + float(row @ point) - least) if least < _MARGIN / 2 else None

    def binds(self, point: Floats) -> bool:
        """Whether the hazard touches zero."""
        return self._least(point)[0] < 10 * _MARGIN
