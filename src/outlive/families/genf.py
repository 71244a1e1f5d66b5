"""The generalised F distribution."""

from collections.abc import Sequence
from math import log

import numpy as np

from outlive.arrays import Floats
from outlive.families.family import Blocks, Boundary, Nested, Start, shifted
from outlive.families.functions import exp
from outlive.families.gengamma import GENGAMMA
from outlive.families.jet import Jet, Values
from outlive.families.landmarks import TimeSummary
from outlive.families.laws.log_f import AT_ZERO, LOG_F
from outlive.families.location_scale import LocationScale
from outlive.families.loglogistic import LOGLOGISTIC
from outlive.families.parameter import Parameter

# Rays in (Q, P), from moderate shapes towards the log-Laplace limit.
_PATHS = (((0.0, 6.0), (0.0, 60.0)), ((-2.5, 2.0), (-8.0, 20.0)), ((2.5, 2.0), (8.0, 20.0)))


class GenF(LocationScale):
    """log T = mu + sigma w, where exp(w √(Q² + 2P)) is F-distributed.

    It is the generalised gamma at P = 0, and the log-logistic at Q = 0 and P = 1.
    """

    name, label, error = "genf", "Generalised F", LOG_F
    parameters = (*GENGAMMA.parameters, Parameter("P", may_vanish=True))

    def shapes(self, *predictors: Jet) -> Sequence[Jet]:
        return predictors[2], exp(predictors[3] * 0.5)

    def to_line(self, *blocks: Values) -> Blocks:
        return super().to_line(*blocks[:3], np.exp(blocks[3] / 2))

    def from_line(self, level: Values, slope: Values, *shapes: Values) -> Blocks:
        return super().from_line(level, slope, shapes[0], np.log(shapes[1] ** 2))

    def starts(self, time_summary: TimeSummary) -> Sequence[Start]:
        return [self._start_at(time_summary, 0.0, 1.0)]

    def _start_at(self, time_summary: TimeSummary, q: float, p: float) -> Start:
        mu, log_sigma, _ = GENGAMMA.start_at(time_summary, q).values
        return Start([mu, log_sigma - log(1 + p / (2 + q * q)) / 2, q, log(p)], hold=("Q", "P"))

    def probes(self, time_summary: TimeSummary, near: Floats, errors: Floats) -> Sequence[Sequence[Start]]:
        return [[self._start_at(time_summary, q, p) for q, p in path] for path in _PATHS]

    def nested(self) -> Sequence[Nested]:
        same = {name: name for name in GENGAMMA.parameter_names}
        return [
            Nested(GENGAMMA, lambda *blocks: (*blocks, [-40.0]), same, Boundary(AT_ZERO, "P", -1.5)),
            Nested(
                LOGLOGISTIC,
                lambda shape, scale: (scale, shifted(-shape, log(2) / 2), [0.0], [0.0]),
                {"scale": "mu", "shape": "sigma"},
            ),
        ]


GENF = GenF()
