"""The exponential distribution."""

from collections.abc import Sequence

from outlive.autodiff.jet import Jet
from outlive.data.sample import Outcome
from outlive.families.error_distributions import EXTREME
from outlive.families.family import HAZARD_RATIO, Parameter, Start, Times
from outlive.families.location_scale import Transformed
from outlive.families.time_summary import TimeSummary


class Exponential(Transformed):
    """S(t) = exp(-rate t): a constant hazard."""

    name, label, error = "exponential", "Exponential", EXTREME
    parameters = (Parameter("rate", effect=HAZARD_RATIO),)

    def position(self, time: Times, *predictors: Jet) -> Jet:
        return predictors[0] + time.log

    def log_slope(self, *predictors: Jet) -> Jet:
        return Jet(0.0)

    def starts(self, time_summary: TimeSummary) -> Sequence[Start]:
        return [Start([-time_summary.location(1.0)])]

    def concave(self, outcome: Outcome) -> bool:
        return True


EXPONENTIAL = Exponential()
