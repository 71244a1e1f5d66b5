"""The straight-line coordinates in which location-scale families are solved."""

from collections.abc import Callable, Sequence

from outlive.data.sample import Outcome
from outlive.families.family import Blocks, Limit, LinearPredictor, Reparameterisation, Start, Times, shifted
from outlive.families.functions import log
from outlive.families.jet import Jet, Values
from outlive.families.landmarks import TimeSummary
from outlive.families.parameter import Parameter
from outlive.families.transformed import SHARP, Transformed


class LinearForm(Transformed):
    """w = level + slope × x, with x the log time standardised by the data.

    For given shapes the log-likelihood is concave in these two, and the time unit has dropped out.
    The level takes the place of the family's location, and the slope that of its spread.
    """

    name = label = "line"

    def __init__(self, family: Transformed, time_summary: TimeSummary) -> None:
        self.error, self.location = family.error, family.location
        self.parameters: tuple[Parameter, ...] = family.parameters
        self.origin, self.unit = time_summary.centre, time_summary.spread

    def _ordered(self, level: Values, slope: Values, *shapes: Values) -> Blocks:
        """From (level, slope) to the family's order, or back."""
        return (slope, level, *shapes) if self.location else (level, slope, *shapes)

    def as_reparameterisation(
        self, to_line: Callable[..., Blocks], from_line: Callable[..., Blocks]
    ) -> Reparameterisation:
        """The reparameterisation of a family that maps to and from w = level + slope × log t."""

        def inward(*blocks: Values) -> Blocks:
            level, slope, *shapes = to_line(*blocks)
            return self._ordered(shifted(level, slope * self.origin), slope * self.unit, *shapes)

        def outward(*blocks: Values) -> Blocks:
            level, slope, *shapes = self._ordered(*blocks)
            return from_line(shifted(level, slope * (-self.origin / self.unit)), slope / self.unit, *shapes)

        return Reparameterisation(self, inward, outward)

    def predictors(self, time: Times) -> Sequence[LinearPredictor]:
        position = LinearPredictor(0, self._ordered(None, (time.log - self.origin) / self.unit))
        return [
            position,
            LinearPredictor(1 - self.location),
            *map(LinearPredictor, range(2, len(self.parameters))),
        ]

    def position(self, time: Times, *predictors: Jet) -> Jet:
        return predictors[0]

    def log_slope(self, *predictors: Jet) -> Jet:
        return log(predictors[1] * (1 / self.unit))

    def shapes(self, *predictors: Jet) -> Sequence[Jet]:
        return predictors[2:]

    def starts(self, time_summary: TimeSummary) -> Sequence[Start]:
        return ()

    def concave(self, outcome: Outcome) -> bool:
        return len(self.parameters) == 2

    def limit(self, *parameters: float) -> Limit | None:
        return SHARP if parameters[1 - self.location] > 1e5 else self.error.limit(*parameters[2:])
