"""Simulation from a fit."""

from outlive.estimation.estimate import Estimate


class Simulation:
    """Simulation from a fit."""

    estimate: Estimate
