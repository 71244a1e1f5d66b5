"""What a Bayesian fit adds."""

from outlive.estimation.estimate import Estimate


class PosteriorViews:
    """What a Bayesian fit adds."""

    estimate: Estimate
