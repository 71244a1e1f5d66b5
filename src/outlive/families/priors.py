"""Each family's default priors, in coordinates that are free of the time unit and nearly normal.

Most families have a level, the value of the linear predictor at a typical event time, on which the
formula's covariates act. Shapes come first, because the level's rule may depend on them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import exp, log, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np

from outlive.arrays import Floats
from outlive.autodiff.jet import Values
from outlive.families.cure import Cure
from outlive.families.distribution import Distribution
from outlive.families.exponential import Exponential
from outlive.families.family import Family, Link
from outlive.families.gamma import GammaFamily
from outlive.families.gompertz import Gompertz
from outlive.families.location_scale import LocationScale
from outlive.families.piecewise import Piecewise
from outlive.families.spline import Spline
from outlive.families.time_summary import TimeSummary
from outlive.families.weibull import WeibullPH
from outlive.formula.design import Design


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


Known: TypeAlias = Mapping[str, Values]
"""The blocks settled so far, by parameter: the value at the covariates' means, then effects, by draws."""

LOG_TIME_SD, LEVEL_SD, SHAPE_SD, EFFECT_SD, ANCILLARY_SD = 10.0, 5.0, 2.0, 2.5, 1.0


class DefaultPrior(NamedTuple):
    """A parameter's block is stretch × coordinates + shift, and the first coordinate is Normal(0, sd).

    `place` gives the stretch and the shift. A shift with one row moves the baseline alone. With `spread`,
    the prior is on the coordinates times that. They are then in log time, where a nearly flat prior gives
    small samples honest intervals. A shift is `curved` if the time unit multiplies a nonlinear part of it.
    """

    name: str
    meaning: str
    sd: float
    effect_sd: float = ANCILLARY_SD
    place: Callable[[Known], tuple[Values, Values]] = lambda known: (1.0, 0.0)
    spread: Callable[[Known], Values] | None = None
    curved: bool = False


class PriorContext(NamedTuple):
    """What rules know of the data. `anchors` has a value near the fit for each parameter.

    `lean` is one of the family's `leans`, or 0 for its default priors.
    """

    time_summary: TimeSummary
    columns: Mapping[str, CentredCovariates]
    anchors: Mapping[str, float]
    lean: int = 0

    @property
    def when(self) -> str:
        """The typical event time, in words."""
        return f"at time {exp(self.time_summary.centre):.3g}"

    def in_log_time(self, name: str, place: Values, spread: Callable[[Known], Values] | None) -> DefaultPrior:
        """The rule of a location whose covariates stretch time."""
        meaning = f"log(time scale / {exp(self.time_summary.centre):.3g})"
        return DefaultPrior(name, meaning, LOG_TIME_SD, EFFECT_SD, place, spread)

    def carried(self, name: str, factors: Mapping[str, float], stretch: float, origin: float = 0.0) -> Values:
        """The `place` of a coordinate that includes multiples of other parameters, and of their effects."""
        own = self.columns[name]
        matrices = {other: -factor * own.matching(self.columns[other]) for other, factor in factors.items()}
        constant = origin * np.eye(own.size, 1)
        return lambda known: (stretch, sum((m @ known[other] for other, m in matrices.items()), constant))


def rules(family: Family, setting: PriorContext) -> Iterator[DefaultPrior]:
    """A rule for each parameter, in the order in which they are settled."""
    centre = setting.time_summary.centre
    if isinstance(family, Cure):
        mean, sd, effect_sd = {0: (0.0, SHAPE_SD, 1.5), -1: (-12.0, 6.0, 8.0), 1: (4.0, SHAPE_SD, 1.5)}[
            setting.lean
        ]
        yield DefaultPrior("theta", "logit theta", sd, effect_sd, lambda known: (1.0, mean))
        *shapes, level = rules(family.base, setting)
        yield from shapes
        # On a plateau, those who are not cured fail at about the times that were seen.
        yield level._replace(sd=0.5) if setting.lean > 0 else level
    elif isinstance(family, Exponential):
        yield setting.in_log_time("rate", lambda known: (1.0, -centre), None)
    else:
        yield from next((make for kind, make in _KINDS if isinstance(family, kind)), _custom)(family, setting)


def _location_scale(family: LocationScale, setting: PriorContext) -> Iterator[DefaultPrior]:
    """The spread is σ √(1 + Q² + P), near the standard deviation of log time whatever the shapes."""
    location, spread = (family.parameter_names[j] for j in (family.location, 1 - family.location))
    shapes, sign = family.parameter_names[2:], -1.0 if family.location else 1.0

    def widening(known: Known) -> Values:
        q, p = known["Q"][0] if shapes else 0.0, np.exp(known["P"][0]) if "P" in shapes else 0.0
        return np.sqrt(1 + q * q + p)

    def place(known: Known) -> tuple[Values, Values]:
        sigma = np.exp(sign * known[spread][0])
        # A large Q puts mu after most events, but a negative one leaves it at the first of them.
        skew = 0.35 * (known["Q"][0] + np.sqrt(1 + known["Q"][0] ** 2)) if shapes else 0.0
        return -sigma * np.sqrt(widening(known)), setting.time_summary.centre + sigma * skew

    yield from [DefaultPrior("Q", "Q", SHAPE_SD), DefaultPrior("P", "log P", 1.5)][: len(shapes)]
    meaning = f"log {spread}{['', ' sqrt(1 + Q²)', ' sqrt(1 + Q² + P)'][len(shapes)]}"
    yield DefaultPrior(spread, meaning, SHAPE_SD, place=lambda known: (1.0, -np.log(widening(known))))
    yield setting.in_log_time(location, place, lambda known: -place(known)[0])


def _weibull_ph(family: WeibullPH, setting: PriorContext) -> Iterator[DefaultPrior]:
    """Where the shape has covariates, its share of the level is regressed on the scale's."""
    (shape, scale), offsets, weight = joint_patterns([setting.columns["shape"], setting.columns["scale"]])
    kept = slice(None, None, len(weight) // 500 + 1)
    root = np.sqrt(weight[kept])
    regression = -setting.time_summary.centre * np.linalg.pinv(scale[kept] * root[:, None]) * root

    def place(known: Known) -> tuple[Values, Values]:
        return 1.0, regression @ np.exp(shape[kept] @ known["shape"] + offsets[0][kept])

    yield DefaultPrior("shape", "log shape", SHAPE_SD)
    yield setting.in_log_time("scale", place, lambda known: np.exp(-known["shape"][0]))._replace(curved=True)


def _gamma(family: GammaFamily, setting: PriorContext) -> Iterator[DefaultPrior]:
    def place(known: Known) -> tuple[Values, Values]:
        log_shape = known["shape"][0]
        return np.sqrt(1 + np.exp(log_shape)) / np.exp(log_shape), log_shape - setting.time_summary.centre

    yield DefaultPrior("shape", "log shape", 1.5 * SHAPE_SD)
    yield setting.in_log_time("rate", place, lambda known: place(known)[0])


def _gompertz(family: Gompertz, setting: PriorContext) -> Iterator[DefaultPrior]:
    """The unit of time is the root mean square distance of the times from the typical event's."""
    time_summary, typical = setting.time_summary, exp(setting.time_summary.centre)
    distance = sqrt(
        np.average(np.expm1(time_summary.log_time - time_summary.centre) ** 2, weights=time_summary.weight)
    )
    unit = typical * (distance if distance > 1e-10 else 1.0)
    yield DefaultPrior("shape", f"shape × {unit:.3g}", LEVEL_SD, place=lambda known: (1 / unit, 0.0))
    place = setting.carried("rate", {"shape": typical}, 1.0, -log(unit))
    yield DefaultPrior("rate", f"log({unit:.3g} × hazard {setting.when})", LEVEL_SD, EFFECT_SD, place)


def _spline(family: Spline, setting: PriorContext) -> Iterator[DefaultPrior]:
    """Coordinates are the weights of functions that are orthonormal between the boundary knots."""
    triangle, names = np.linalg.inv(family.directions(setting.time_summary)), family.parameter_names
    for j, row in reversed(list(enumerate(triangle))):
        later = dict(zip(names[j + 1 :], row[j + 1 :] / row[j], strict=True))
        place = setting.carried(names[j], later, 1 / abs(row[j]))
        meaning = ["the spline's mean", "its standardised slope", "each standardised bend"][min(j, 2)]
        yield DefaultPrior(
            names[j], meaning, LEVEL_SD if j < 2 else SHAPE_SD, ANCILLARY_SD if j else EFFECT_SD, place
        )


def _piecewise(family: Piecewise, setting: PriorContext) -> Iterator[DefaultPrior]:
    centre = setting.time_summary.centre
    yield DefaultPrior("effect", "log hazard", LEVEL_SD, EFFECT_SD)
    for name in family.parameter_names[:-1]:
        meaning = f"each log({exp(centre):.3g} × rate)"
        yield DefaultPrior(name, meaning, LEVEL_SD, place=lambda known: (1.0, -centre - known["effect"][0]))


def _custom(family: Family, setting: PriorContext) -> Iterator[DefaultPrior]:
    """Nothing says how a user's parameters depend on the time unit, so priors are centred on the fit."""
    anchors = np.array([setting.anchors[name] for name in family.parameter_names])
    for j, parameter in enumerate(family.parameters):
        name, link = parameter.name, parameter.link
        unit = _unit_step(family, setting.time_summary, anchors, j) if link is Link.IDENTITY else 1.0
        origin = 0.0 if link is Link.LOGIT else anchors[j]
        meaning = {
            Link.IDENTITY: f"({name} {-origin:+.3g}) / {unit:.3g}",
            Link.LOG: f"log({name} / {link.invert(origin):.3g})",
            Link.LOGIT: f"logit {name}",
        }[link]
        sd = SHAPE_SD if link is Link.LOGIT else LEVEL_SD
        effect_sd = EFFECT_SD if j == family.location else ANCILLARY_SD
        yield DefaultPrior(name, meaning, sd, effect_sd, setting.carried(name, {}, unit, origin))


def _unit_step(family: Family, time_summary: TimeSummary, anchors: Floats, j: int) -> float:
    """The change in a parameter that moves the log cumulative hazard by 1, as a root mean square."""
    step, times = family.directions(time_summary)[:, j], np.exp(time_summary.log_time)
    up, down = (np.log(Distribution(family, list(anchors + h * step)).cumhaz(times)) for h in (1e-4, -1e-4))
    slope = sqrt(np.average(np.nan_to_num(up - down) ** 2, weights=time_summary.weight)) / 2e-4
    return float(step[j] / (slope if 1e-6 < slope < 1e6 else 1.0))


_KINDS: list[tuple[type[Family], Callable[..., Iterator[DefaultPrior]]]] = [
    (WeibullPH, _weibull_ph),
    (LocationScale, _location_scale),
    (GammaFamily, _gamma),
    (Gompertz, _gompertz),
    (Spline, _spline),
    (Piecewise, _piecewise),
]
