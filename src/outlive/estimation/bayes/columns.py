"""One parameter's covariates, about their means among patients, so that counts equal repeated rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from outlive.arrays import Floats
from outlive.data.design import Design
from outlive.data.sample import Sample
from outlive.estimation.model import SampleModel


class CentredCovariates:
    """`offset` is the mean offset."""

    def __init__(self, design: Design | None, counts: Floats | None) -> None:
        self.design, self.counts = design, counts
        self.names = () if design is None else design.names
        self.size = 1 + len(self.names)
        self.means, self.covariance, self.offset = np.zeros(0), np.zeros((0, 0)), 0.0
        if design is None:
            return
        if design.offset is not None:
            self.offset = float(np.average(design.offset, weights=counts))
        if design.names and counts is None:
            self.means, self.covariance = design.means, design.covariance
        elif design.names:
            self.means = np.average(design.columns, axis=1, weights=counts)
            self.covariance = np.atleast_2d(np.cov(design.columns, aweights=counts, ddof=0))

    def matching(self, other: "CentredCovariates") -> Floats:
        """The matrix that takes another's block to this one's: the baseline, and shared covariates."""
        return np.array([[a == b for b in (None, *other.names)] for a in (None, *self.names)], dtype=float)

    def centred(self, length: int) -> Floats:
        """A row for each record: its offset and then its covariates, less their means."""
        rows = np.zeros((length, self.size))
        if self.design is not None:
            rows[:, 0] = 0.0 if self.design.offset is None else self.design.offset - self.offset
            rows[:, 1:] = self.design.columns.T - self.means
        return rows


def joint_patterns(parameters: Sequence[CentredCovariates]) -> tuple[list[Floats], list[Floats], Floats]:
    """The distinct rows of several parameters' designs: each one's matrix, its offsets, and their frequency.

    A parameter's values are matrix @ block + offsets.
    """
    length = max(1 if each.design is None else each.design.columns.shape[1] for each in parameters)
    rows, codes = np.unique(np.hstack([e.centred(length) for e in parameters]), axis=0, return_inverse=True)
    matrices = np.hsplit(rows, np.cumsum([each.size for each in parameters])[:-1])
    offsets = [matrix[:, :1].copy() for matrix in matrices]
    for matrix in matrices:
        matrix[:, 0] = 1.0
    frequency = np.bincount(codes.ravel(), parameters[0].counts if length > 1 else None)
    return matrices, offsets, frequency.astype(float)


def on_sample(model: SampleModel, sample: Sample) -> SampleModel:
    """The same model for other records with the same columns."""
    given = [sample.ancillary.get(name) for name in model.family.parameter_names]
    given[model.family.location] = sample.design
    designs = tuple(None if old is None else new for old, new in zip(model.designs, given, strict=True))
    return replace(model, sample=sample, designs=designs)
