"""A fit's predictions."""

from outlive.estimation.estimate import Estimate


class Predictions:
    """A fit's predictions."""

    estimate: Estimate
