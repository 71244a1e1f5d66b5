"""The straight-line coordinates in which location-scale families are solved."""

from collections.abc import Callable, Sequence

from outlive.data.sample import Outcome
from outlive.families.family import Blocks, Channel, Chart, Limit, Start, Times, shifted
from outlive.families.functions import log
from outlive.families.jet import Jet, Values
from outlive.families.landmarks import Landmarks
from outlive.families.parameter import Parameter
from outlive.families.transformed import SHARP, Transformed


class Line(Transformed):
    """w = level + slope × x, with x the log time standardised by the data.

    For given shapes the log-likelihood is concave in these two, and the time unit has dropped out.
    The level takes the place of the family's location, and the slope that of its spread.
    """

    name = label = "line"

    def __init__(self, family: Transformed, landmarks: Landmarks) -> None:
        self.law, self.location = family.law, family.location
        self.parameters: tuple[Parameter, ...] = family.parameters
        self.origin, self.unit = landmarks.centre, landmarks.spread

    def _ordered(self, level: Values, slope: Values, *shapes: Values) -> Blocks:
        """From (level, slope) to the family's order, or back."""
        return (slope, level, *shapes) if self.location else (level, slope, *shapes)

    def as_chart(self, to_line: Callable[..., Blocks], from_line: Callable[..., Blocks]) -> Chart:
        """The chart of a family that maps to and from w = level + slope × log t."""

        def inward(*blocks: Values) -> Blocks:
            level, slope, *shapes = to_line(*blocks)
            return self._ordered(shifted(level, slope * self.origin), slope * self.unit, *shapes)

        def outward(*blocks: Values) -> Blocks:
            level, slope, *shapes = self._ordered(*blocks)
            return from_line(shifted(level, slope * (-self.origin / self.unit)), slope / self.unit, *shapes)

        return Chart(self, inward, outward)

    def channels(self, time: Times) -> Sequence[Channel]:
        position = Channel(0, self._ordered(None, (time.log - self.origin) / self.unit))
        return [position, Channel(1 - self.location), *map(Channel, range(2, len(self.parameters)))]

    def position(self, time: Times, *channels: Jet) -> Jet:
        return channels[0]

    def log_slope(self, *channels: Jet) -> Jet:
        return log(channels[1] * (1 / self.unit))

    def shapes(self, *channels: Jet) -> Sequence[Jet]:
        return channels[2:]

    def starts(self, landmarks: Landmarks) -> Sequence[Start]:
        return ()

    def concave(self, outcome: Outcome) -> bool:
        return len(self.parameters) == 2

    def limit(self, *parameters: float) -> Limit | None:
        return SHARP if parameters[1 - self.location] > 1e5 else self.law.limit(*parameters[2:])
