"""Multi-state models, against references, closed forms, simulation and integration of their own."""

import tracemalloc
from dataclasses import replace
from functools import cache, reduce
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from multistate_cases import CASES, ENDPOINTS
from scipy.integrate import quad, solve_ivp
from scipy.linalg import expm

import outlive as ol

CLOCKS = ("forward", "reset")
MOVES = (("well", "ill"), ("well", "dead"), ("ill", "dead"))
TIMES = np.array([0.01, 0.4, 2.02, 3.1, 7.0, 23.3, 40.0])
TRIAL = ol.dataset("colon_illness")
ROWS = ol.transitions(TRIAL.query("arm == 'Obs'"), **ENDPOINTS)
FORMULAS = {"forward": "Surv(start, stop, event)", "reset": "Surv(duration, event)"}
AGES = np.arange(111.0)
RATES = 3e-5 * np.exp(0.095 * AGES)
PEOPLE = ol.Population(ol.LifeTable(AGES, [RATES], ("both",)), age=64.5)


def model(name, unit="years", **parameters):
    cov = np.eye(len(parameters)) / 400
    return ol.published(name, parameters, cov, time_unit=unit, follow_up=9).curve(draws=40)


def constant(rate):
    return model("exponential", rate=rate)


def weibull(shape, scale, unit="years"):
    return model("weibull", unit, shape=shape, scale=scale)


def illness(curves, clock):
    return ol.multistate(dict(zip(MOVES, curves, strict=True)), clock)


@cache
def fits(clock, family):
    rows = (ROWS[ROWS["transition"] == name] for name in ROWS["transition"].unique())
    return [ol.fit(FORMULAS[clock], each, family, time_unit="years").curve(draws=40) for each in rows]


def wide(frame):
    """A row for each time, and a column for each state."""
    return frame["estimate"].to_numpy().reshape(frame["state"].nunique(), -1).T


def shares(states, times):
    return wide(states.occupancy(times, None))


def lived(states, times, **options):
    return wide(states.time_in_state(times, None, **options))


def close(expected, tolerance=1e-4):
    return pytest.approx(np.asarray(expected)[()], abs=tolerance, rel=0)


def generator(rates, count):
    matrix = np.zeros((count, count))
    for move, rate in rates.items():
        matrix[move] = rate
    return matrix - np.diag(matrix.sum(axis=1))


def exact_areas(matrix, time, rate=0.0):
    """∫ exp(Q u - rate u) du is a corner of a larger exponential."""
    count = len(matrix)
    block = np.block([[matrix - rate * np.eye(count), np.eye(count)], [np.zeros((count, 2 * count))]])
    return expm(block * time)[:count, count:]


def constants(rates, clock):
    return ol.multistate({(str(a), str(b)): constant(rate) for (a, b), rate in rates.items()}, clock)


# References and closed forms.


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_every_reference_case(case):
    def curve(family, fit):
        family = "spline_hazard_1" if family == "spline1" else family
        return ol.published(family, fit["parameters"], knots=fit.get("log_knots") or fit.get("knots"))

    for name, known in case["models"].items():
        if "times" not in known:
            continue
        if case["kind"] == "competing":
            pairs = zip(case["causes"], known["fits"], strict=True)
            states = ol.multistate({("start", cause): curve(name, fit) for cause, fit in pairs})
            occupancy = np.c_[known["event_free"], known["incidence"]]
            areas = np.c_[known["time_event_free"], known["time_lost"]]
        else:
            family, clock = name.split("_")
            states = ol.multistate({tuple(k): curve(family, fit) for k, fit in known["fits"].items()}, clock)
            occupancy, areas = known["occupancy"], known["time_in_state"]
        assert shares(states, known["times"]) == close(occupancy, 1e-5)
        assert lived(states, known["times"]) == close(areas, 3e-5)


LINE = {(0, 1): 0.3, (0, 2): 0.1, (0, 3): 0.05, (1, 2): 0.7, (1, 3): 0.2, (2, 3): 0.4}
LOOP = {(0, 1): 0.3, (1, 0): 0.8, (0, 2): 0.05, (1, 2): 0.4}
FAST_LOOP = {(0, 1): 12.0, (1, 0): 50.0, (0, 2): 0.01, (1, 2): 0.4}


@pytest.mark.parametrize(
    ("rates", "clock"), [(LINE, "forward"), (LINE, "reset"), (LOOP, "forward"), (FAST_LOOP, "forward")]
)
def test_exponential_transitions_give_the_matrix_exponential(rates, clock):
    states = constants(rates, clock)
    matrix, rate = generator(rates, len(states.names)), np.log(1.035)
    assert shares(states, [0, *TIMES]) == close([expm(matrix * t)[0] for t in (0, *TIMES)], 2e-5)
    assert lived(states, [0, *TIMES]) == close([exact_areas(matrix, t)[0] for t in (0, *TIMES)])
    assert lived(states, 40, discount=0.035)[0] == close(exact_areas(matrix, 40, rate)[0])
    later = states.given("1", 2)
    assert shares(later, 5)[0] == close(expm(3 * matrix)[1], 2e-5)
    assert lived(later, 5, discount=0.035)[0] == close(exact_areas(matrix, 3, rate)[1] / 1.035**2)
    found = states.transition_matrices(0.5, 2).to_numpy().reshape(4, *matrix.shape)
    assert found == close([expm(matrix / 2)] * 4, 2e-5)
    alive = states.curve(states.names[:-1])
    assert alive.mean(level=None)["estimate"][0] == close(-np.linalg.inv(matrix[:-1, :-1])[0].sum())


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("horizon", [300, 10_000])
def test_a_far_horizon_loses_nothing_early(clock, horizon):
    assert lived(constants(LINE, clock), horizon)[0, :3] == close(
        exact_areas(generator(LINE, 4), horizon)[0, :3]
    )


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_largest_model(clock):
    moves = [*pairwise(range(12)), *[(a, b) for a, b in combinations(range(12), 2) if b - a in (2, 3)]]
    rates = dict(zip(moves, np.random.default_rng(0).uniform(0.1, 0.9, 30), strict=True))
    assert shares(constants(rates, clock), 6)[0] == close(expm(generator(rates, 12) * 6)[0], 2e-5)
    with pytest.raises(ol.OutliveError, match="30 transitions, not 31"):
        constants({**rates, (0, 11): 1.0}, clock)
    with pytest.raises(ol.OutliveError, match="12 states, not 13"):
        constants(dict.fromkeys(pairwise(range(13)), 1.0), clock)


@pytest.mark.parametrize("floored", [False, True])
@pytest.mark.parametrize("clock", CLOCKS)
def test_four_states_match_a_simulation(clock, floored):
    """A floor is a further cause of death, simulated by thinning."""
    laws = {(0, 1): (1.5, 4), (0, 2): (0.7, 20), (0, 3): (1, 60), (1, 2): (0.6, 5), (1, 3): (0.5, 200)}
    laws[2, 3] = (0.8, 30)
    rng, size, times = np.random.default_rng(1), 200_000, np.array([1, 5, 12, 25])
    state, entry, found = np.zeros(size, int), np.zeros(size), np.zeros((4, 4))
    for source in range(3):
        who = np.flatnonzero(state == source)
        origin = entry[who] if clock == "reset" else np.zeros(len(who))
        exits = np.full((4, len(who)), np.inf)
        for target in range(source + 1, 4):
            shape, scale = laws[source, target]
            cumhaz = ((entry[who] - origin) / scale) ** shape + rng.exponential(size=len(who))
            exits[target] = origin + scale * cumhaz ** (1 / shape)
        now, most = entry[who], RATES[90]
        while floored and (now < 25).any():
            now = now + rng.exponential(1 / most, len(who))
            own = shape / scale * ((now - origin) / scale) ** (shape - 1)
            taken = rng.random(len(who)) * most < RATES[(64.5 + now.clip(max=25)).astype(int)] - own
            exits[3] = np.where(taken, np.minimum(exits[3], now), exits[3])
        found[:, source] = ((entry[who] <= times[:, None]) & (exits.min(axis=0) > times[:, None])).sum(axis=1)
        state[who], entry[who] = exits.argmin(axis=0), exits.min(axis=0)
    found[:, 3] = size - found.sum(axis=1)
    states = ol.multistate({(str(a), str(b)): weibull(*law) for (a, b), law in laws.items()}, clock)
    computed = shares(states.floor(PEOPLE) if floored else states, times)
    assert (np.abs(computed - found / size) < 4 * np.sqrt(computed * (1 - computed) / size)).all()


# Integration of the tests' own.


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("shapes", [(0.3, 0.3, 0.3), (0.3, 2, 0.5), (3, 0.3, 0.3), (40, 1, 30), (300, 1, 1)])
def test_hazards_that_are_infinite_at_0_or_sharp(clock, shapes):
    laws = list(zip(shapes, (3, 12, 2), strict=True))
    a, b, c = (lambda t, k=shape, s=scale: min(t / s, np.exp(20 / k)) ** k for shape, scale in laws)

    def ill(time):
        def density(cumhaz):
            entry = min(3 * cumhaz ** (1 / shapes[0]), time)
            return np.exp(-cumhaz - b(entry) - (c(time - entry) if clock == "reset" else c(time) - c(entry)))

        end = min(a(time), 40)
        return quad(density, 0, end, points=end * 0.25 ** np.arange(1, 12), limit=200)[0]

    states = illness([weibull(*law) for law in laws], clock)
    for time in TIMES if clock == "reset" or shapes[2] < 9 else TIMES[:3]:
        assert shares(states, time)[0, :2] == close([np.exp(-a(time) - b(time)), ill(time)])
    well = quad(lambda t: np.exp(-a(t) - b(t)), 0, 40, points=[1e-3, 1, 2.9, 3, 3.1, 4], limit=200)[0]
    assert lived(states, 40)[0, 0] == close(well)


def summed(curves, clock, time):
    """The living states' shares, as a sum over 20,000 times of entry, close together at each end and jump."""
    a, b, c = (lambda t, each=each: each._curve.cumhaz(t, None).estimate.clip(max=1e6) for each in curves)
    first, second, third = (each._curve.estimate.jumps for each in curves)
    ends, jumps = time * np.geomspace(1e-14, 0.01, 1000), np.r_[first, second, third, time - third]
    edges = np.r_[np.linspace(0, time, 18_000), ends, time - ends, jumps - 1e-10, jumps + 1e-10]
    edges = np.unique(edges.clip(0, time))
    middles, to_ill, total = (edges[1:] + edges[:-1]) / 2, a(edges), a(edges) + b(edges)
    entering = -np.diff(np.exp(-total)) * (np.diff(to_ill) / np.diff(total).clip(min=1e-12)).clip(0, 1)
    staying = np.exp(-c(time - middles) if clock == "reset" else c(middles + 1e-11) - c([time + 1e-11]))
    return np.exp(-total[-1]), entering @ staying


def hard_curves(kind, clock):
    plain = fits(clock, "weibull")
    cure = model("cure_lognormal", theta=0.4, meanlog=0.1, sdlog=0.6)
    return {
        "spline": lambda: fits("reset", "spline_hazard_1"),
        "piecewise": lambda: fits(clock, ol.Piecewise([1, 2.5])),
        "cure": lambda: [cure, plain[1], cure.hazard_ratio(2)],
        "cured": lambda: [plain[0].cure(3), plain[1], plain[2].cure(2)],
        "spliced": lambda: [each.kaplan_meier(3) for each in plain],
        "ratios": lambda: [each.hazard_ratio({0: 0.3, 2: 4.0, 3: 1.0}) for each in plain],
        "waning": lambda: [each.hazard_ratio(0.4).wane(each, 2, 5) for each in plain],
        "stopped": lambda: [plain[0].stop(2), plain[1], plain[2]],
        "brief illness": lambda: [plain[0], plain[1], weibull(1.3, 0.02)],
        "average": lambda: [ol.average(pair) for pair in zip(plain, fits(clock, "lognormal"), strict=True)],
    }[kind]()


KINDS = (
    *("spline", "piecewise", "cure", "cured", "spliced"),
    *("ratios", "waning", "stopped", "brief illness", "average"),
)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_curve(kind, clock):
    curves = hard_curves(kind, clock)
    states, known = illness(curves, clock), np.array([summed(curves, clock, time) for time in TIMES])
    assert shares(states, TIMES)[:, :2] == close(known)
    alive = states.curve(["well", "ill"])
    assert alive.survival(TIMES, level=None)["estimate"].to_numpy() == close(known.sum(axis=1))
    assert alive.rmst(40, level=None)["estimate"][0] == close(lived(states, 40)[0, :2].sum())


@pytest.mark.parametrize("later", [weibull(0.3, 2), weibull(1, 3).stop(1)])
def test_many_enter_at_once_under_a_reset_clock(later):
    curves, times = [weibull(0.8, 6).stop(2), constant(0.05), later], [2, 2.001, 2.99, 3.002, 15]
    states = illness(curves, "reset")
    assert shares(states, times)[1:, :2] == close([summed(curves, "reset", time) for time in times[1:]])
    assert shares(states, times)[0, 2] == close(shares(states, 2 - 1e-6)[0, 2])
    alive = states.curve(["well", "ill"])
    assert alive.rmst(40, level=None)["estimate"][0] == close(lived(states, 40)[0, :2].sum())


def test_draws_and_a_floor_follow_those_who_enter_at_once():
    curves = [weibull(0.8, 6).stop(2), constant(0.05), weibull(0.5, 80)]
    flat = ol.Population(ol.LifeTable([0], [[0.04]], ("both",)), age=60)
    floored = illness(curves, "reset").floor(flat)
    # The life table has one rate, so the same floor may be put on each curve by its own clock.
    each = [curve.floor(flat)._curve for curve in curves[1:]]
    by_hand = replace(
        floored._model,
        cohort=None,
        transitions={**floored._model.transitions, (0, 2): each[0], (1, 2): each[1]},
    )
    times = np.array([1, 2.001, 9])
    with np.errstate(all="ignore"):
        assert shares(floored, times) == close(by_hand.occupancy(times, False)[..., 0])
    limits = floored.occupancy(times)
    assert (limits["upper"] - limits["lower"]).between(0, 0.1).all()
    assert floored.samples(times).mean().to_numpy() == close(limits["estimate"], 0.005)


def floored_cumhaz(shape, scale, origin, start, end):
    """∫ max(Weibull's hazard at u - origin, the table's) du. In each year of age they cross at most once."""
    years = np.arange(-0.5, 46)
    low, high = (np.clip(each, start[..., None], end) - origin[..., None] for each in (years[:-1], years[1:]))
    rates = RATES[64:110]
    crossing = np.clip(scale * (rates * scale / shape) ** (1 / (shape - 1)), low, high)
    pieces = ((low, crossing), (crossing, high))
    return sum(
        np.maximum((b / scale) ** shape - (a / scale) ** shape, rates * (b - a)).sum(axis=-1)
        for a, b in pieces
    )


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("later", [(0.5, 8.0), (2.0, 15.0), (0.3, 40.0)])
def test_a_floor_goes_by_attained_age(clock, later):
    def well(t):
        return np.exp(-((t / 9) ** 0.7) - floored_cumhaz(1.1, 60, 0 * t, 0 * t, t[..., None]))

    def ill(time):
        edges = np.linspace(0, time**0.7, 3001) ** (1 / 0.7)
        entry = (edges[1:] + edges[:-1]) / 2
        staying = np.exp(-floored_cumhaz(*later, entry * (clock == "reset"), entry, time))
        return np.diff((edges / 9) ** 0.7) * well(entry) @ staying

    states = illness([weibull(0.7, 9), weibull(1.1, 60), weibull(*later)], clock).floor(PEOPLE)
    known = np.c_[well(TIMES), [ill(time) for time in TIMES]]
    assert shares(states, TIMES)[:, :2] == close(known)
    alive = states.curve(["well", "ill"])
    assert alive.survival(TIMES, level=None)["estimate"].to_numpy() == close(known.sum(axis=1))
    assert alive.rmst(40, level=None)["estimate"][0] == close(lived(states, 40)[0, :2].sum())
    assert shares(states, alive.median(level=None)["estimate"])[0, 2] == close(0.5)
    staying = np.exp(-floored_cumhaz(*later, np.array(3.0 * (clock == "reset")), np.array(8.0), 20))
    assert shares(states.given("ill", 8, entered=3), 20)[0, 1] == close(staying)


def test_a_loop_whose_hazards_change():
    laws = {(0, 1): (1.5, 3), (1, 0): (2, 2), (0, 2): (1, 30), (1, 2): (1.2, 5)}

    def slope(t, p):
        return p @ generator({move: k / s * (t / s) ** (k - 1) for move, (k, s) in laws.items()}, 3)

    known = solve_ivp(slope, (0, 40), [1, 0, 0], "LSODA", TIMES, rtol=1e-9, atol=1e-11).y.T
    states = ol.multistate({(str(a), str(b)): weibull(*law) for (a, b), law in laws.items()}, "forward")
    assert shares(states, TIMES) == close(known, 2e-5)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_floor_adds_a_missing_move_to_death(clock):
    flat = ol.Population(ol.LifeTable([0], [[0.1]], ("both",)), age=60)
    line = ol.multistate({("0", "1"): constant(0.3), ("1", "2"): constant(0.02)}, clock)
    known = expm(generator({(0, 1): 0.3, (0, 2): 0.1, (1, 2): 0.1}, 3) * 9)[0]
    assert shares(line.floor(flat), 9)[0] == close(known)
    other = ol.multistate({("0", "1"): constant(0.2), ("1", "2"): constant(0.02)}, clock)
    gain = ol.difference(line.floor(flat), other.floor(flat)).occupancy(9)
    assert wide(gain)[0] == close(known - shares(other.floor(flat), 9)[0])


# Curves, cycles and matrices.


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize(
    "slow",
    [
        model("lognormal", meanlog=2, sdlog=2.2),
        model("loglogistic", shape=1.3, scale=3),
        model("loglogistic", shape=0.9, scale=3),
        constant(1e-4),
    ],
)
def test_the_mean_follows_a_long_tail(clock, slow):
    states = ol.multistate({("well", "ill"): slow, ("ill", "dead"): constant(0.5)}, clock)
    mean = states.curve(["well", "ill"]).mean(level=None)["estimate"][0]
    assert mean == pytest.approx(slow.mean(level=None)["estimate"][0] + 2, rel=1e-4)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_curve_has_the_draws_of_its_states(clock):
    people = ol.Population(ol.life_table("us"), age=60, female=0.48)
    states = illness(fits(clock, "lognormal"), clock).floor(people)
    alive, drawn = states.curve(["well", "ill"]), states.samples(TIMES)
    assert alive.samples(TIMES).to_numpy() == close(1 - drawn["dead"])
    dead = states.samples(40, "time_in_state")["dead"]
    assert alive.samples(40, "rmst").to_numpy() == close(40 - dead, 2e-4)
    later = states.given("ill", 2)
    assert later.curve("ill").survival([1, 4], level=None)["estimate"].tolist() == close(
        shares(later, [1, 4])[:, 1]
    )


@pytest.mark.parametrize("kind", ["piecewise", "spliced", "stopped", "floor"])
def test_matrices_multiply_out_under_a_forward_clock(kind):
    states = illness(hard_curves("cure" if kind == "floor" else kind, "forward"), "forward")
    states = states.floor(PEOPLE) if kind == "floor" else states
    matrices = states.transition_matrices(0.7, 28).to_numpy().reshape(-1, 3, 3)
    assert matrices.min() >= 0
    assert matrices.sum(axis=2) == close(np.ones((40, 3)), 1e-12)
    for count in (1, 3, 8, 40):
        assert reduce(np.matmul, matrices[:count])[0] == close(shares(states, 0.7 * count)[0], 2e-5)


def test_matrices_count_from_entry_under_a_reset_clock():
    states = illness(fits("reset", "weibull"), "reset")
    third = states.transition_matrices(1, 3).loc[3]
    for name in ("well", "ill"):
        assert third.loc[name].to_numpy() == close(shares(states.given(name, 2, entered=0), 3)[0], 2e-5)


@pytest.mark.parametrize("clock", CLOCKS)
def test_given_restarts_the_model(clock):
    curves = fits(clock, "lognormal")
    states, later = illness(curves, clock), [curves[0].given(2), curves[1].given(2), curves[2]]
    assert shares(states.given("well", 2), 6)[0, :2] == close(summed(later, clock, 6), 2e-5)
    for entered, origin in ((None, 2), (0.5, 0.5)):
        ends = curves[2].survival(np.array([2, 6]) - origin * (clock == "reset"), level=None)["estimate"]
        assert shares(states.given("ill", 2, entered), 6)[0, 1] == close(ends[1] / ends[0], 1e-9)


@pytest.mark.parametrize("clock", CLOCKS)
def test_cycles_add_up(clock):
    states = illness(fits(clock, "weibull"), clock)
    cycles = states.cycles("3 months", 10, 0.95, discount=0.035)
    assert cycles["occupancy"].to_numpy() == close(shares(states, np.arange(1, 41) / 4).T.ravel(), 2e-5)
    total = cycles.groupby("state", sort=False)["time_lived"].sum()
    assert total.to_numpy() == close(lived(states, 10, discount=0.035)[0])


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize(("unit", "size"), [("months", 12), ("days", 365.25)])
def test_the_unit_of_time_changes_nothing(clock, unit, size):
    laws = ((0.7, 9), (1.1, 60), (0.5, 8))
    years = illness([weibull(*law) for law in laws], clock).floor(PEOPLE)
    other = illness([weibull(shape, scale * size, unit) for shape, scale in laws], clock).floor(PEOPLE)
    assert shares(other, TIMES * size) == close(shares(years, TIMES), 2e-5)
    known = lived(years, 40, discount=0.035)
    assert lived(other, 40 * size, discount=0.035) / size == close(known)
    area = other.curve(["well", "ill"]).rmst(40 * size, level=None, discount=0.035)["estimate"][0]
    assert area / size == close(known[0, :2].sum())


# Draws.


@settings(max_examples=10)
@given(
    st.lists(st.tuples(st.floats(0.2, 6), st.floats(0.05, 50)), min_size=3, max_size=3),
    st.sampled_from(CLOCKS),
    st.booleans(),
)
def test_shares_are_probabilities_in_every_draw(laws, clock, floored):
    states = illness([weibull(*law) for law in laws], clock)
    drawn = (states.floor(PEOPLE) if floored else states).samples([0, 0.01, 1, 40]).to_numpy()
    assert drawn.min() >= 0
    assert drawn.max() <= 1
    assert drawn.reshape(-1, 3, 4).sum(axis=1) == close(np.ones((40, 4)), 1e-12)


@pytest.mark.parametrize("clock", CLOCKS)
def test_each_draw_is_a_model_of_its_own(clock):
    states = illness([constant(0.3), constant(0.1), constant(0.6)], clock)
    rates = np.array([each.draws.hazard(np.ones((1, 1)))[0] for each in states._model.curves.values()])
    assert np.abs(np.corrcoef(rates)[np.triu_indices(3, 1)]).max() < 0.6
    known = [expm(generator({(0, 1): a, (0, 2): b, (1, 2): c}, 3) * 4)[0] for a, b, c in rates.T]
    assert states.samples(4).to_numpy() == close(known, 2e-5)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_difference_pairs_what_the_arms_share(clock):
    curves = fits(clock, "weibull")
    control, treated = illness(curves, clock), illness([*curves[:2], curves[2].hazard_ratio(0.5)], clock)
    gain = ol.difference(treated, control).time_in_state(20)
    assert wide(gain) == close(lived(treated, 20) - lived(control, 20), 1e-9)
    assert gain.loc[0, ["lower", "upper"]].tolist() == close([0, 0], 1e-5)
    assert 0 < gain["lower"][1] < gain["estimate"][1] < gain["upper"][1]


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_bayesian_estimate_is_the_median_of_its_draws(clock):
    rows = ROWS[ROWS["from"] == "progressed"]
    posterior = ol.fit(FORMULAS[clock], rows, "weibull", method="bayes", time_unit="years").curve(draws=40)
    curves = fits(clock, "weibull")
    states = illness([*curves[:2], posterior], clock)
    assert shares(states, 3)[0] == close(states.samples(3).median(), 1e-12)
    assert shares(states, 3) == close(shares(illness(curves, clock), 3), 0.02)


def test_draws_may_be_solved_a_few_at_a_time(monkeypatch):
    states = illness(hard_curves("stopped", "reset"), "reset").floor(PEOPLE)
    whole = states.samples(5).to_numpy()
    monkeypatch.setattr("outlive.states.reset._MOST_VALUES", 10_000)
    assert states.samples(5).to_numpy() == close(whole, 1e-7)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_state_that_is_left_at_once_holds_nobody(clock):
    states = illness([ONE, ONE, ONE.stop(1)], clock).given("ill", 3, entered=0)
    assert lived(states, 10, discount=0.035)[0, :2] == close([0, 0], 1e-8)
    assert states.curve("ill").median(level=None)["estimate"][0] == close(3)


def test_memory_does_not_grow_with_the_cycles():
    states, peaks = illness([ONE, ONE, weibull(0.5, 2)], "reset"), []
    for count in (128, 384):
        tracemalloc.start()
        states.transition_matrices(0.02, 0.02 * count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


# Plots.


def test_the_observed_steps_follow_the_order_of_the_stack():
    data = {"time": [1, 2, 3, 4], "cause": ["relapse", "censored", "death", "censored"]}
    states = ol.multistate({("event-free", cause): constant(0.2) for cause in ("relapse", "death")})
    ax = states.plot(Figure().subplots(), observed=ol.aalen_johansen("Surv(time, cause)", data))
    edges = [line.get_ydata() for line in ax.lines]
    assert np.array(edges) == close([[1, 0.75, 0.375, 0.375], [1, 1, 0.625, 0.625]])
    assert ax.get_legend().get_texts()[-1].get_text() == "Aalen–Johansen"


def observed(right="1", **options):
    data = {"time": [1, 2, 3, 4], "cause": ["ill", "dead"] * 2, "arm": list("aabb")}
    return ol.aalen_johansen(f"Surv(time, cause) ~ {right}", data, **options)


# Refusals.

ONE = constant(0.2)
PLAIN = illness([ONE, constant(0.1), constant(0.6)], "reset")
RISKS = ol.multistate({("event-free", "ill"): ONE, ("event-free", "dead"): ONE})


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ol.multistate({}), "by their two states"),
        (lambda: ol.multistate({"ab": ONE}), "by their two states"),
        (lambda: ol.multistate({("a", "b"): 0.2}), "The transition"),
        (lambda: ol.multistate({(0, 1): ONE}), "with text"),
        (lambda: ol.multistate({("a", "A"): ONE}), "same name"),
        (lambda: ol.multistate({("a", "a"): ONE}), "two different states"),
        (lambda: ol.multistate({("a", "c"): ONE, ("b", "c"): ONE}, "reset"), "Nothing leads to a and b"),
        (lambda: constants({(0, 1): 1, (2, 3): 1, (3, 2): 1}, "forward"), "never reach 2 or 3"),
        (lambda: constants(LINE, None), "Give clock="),
        (lambda: constants(LINE, "semi"), "Give clock="),
        (lambda: constants(LOOP, "reset"), "make a loop"),
        (lambda: illness([ONE, ONE, weibull(1, 9, "days")], "reset"), "both years and days"),
        (lambda: illness([ONE, ONE, ONE.floor(PEOPLE)], "reset"), "young again"),
        (lambda: illness(fits("forward", "weibull"), "reset"), "fitted with late entry"),
        (lambda: illness(hard_curves("spliced", "reset"), "reset").floor(PEOPLE), "Kaplan–Meier"),
        (lambda: constants({(0, 1): 1, (0, 2): 1}, None).floor(PEOPLE), "one state of death"),
        (lambda: PLAIN.floor(PEOPLE).floor(ol.life_table("us"), age=50, sex="male"), "already"),
        (lambda: PLAIN.floor(PEOPLE).transition_matrices(1, 2), "no matrix"),
        (lambda: ol.multistate({("a", "b"): weibull(1, 2, None)}).floor(PEOPLE), "needs the unit"),
        (lambda: PLAIN.given("sick"), "sick"),
        (lambda: PLAIN.given("dead"), "Nobody leaves"),
        (lambda: PLAIN.given("ill", -1), "time"),
        (lambda: PLAIN.given("ill", 1, entered=2), "cannot be entered at 2"),
        (lambda: PLAIN.given("well", 2, entered=1), "from time 0"),
        (lambda: PLAIN.occupancy(np.inf), "finite times"),
        (lambda: PLAIN.curve("ill"), "can rise"),
        (lambda: PLAIN.curve(["well", "dead"]), "can rise"),
        (lambda: ol.partition({"alive": ONE}).given("alive"), "Use ol.multistate"),
        (lambda: ol.difference(PLAIN, constants(LINE, "reset")), "Give both the same"),
        (lambda: RISKS.plot(observed=TRIAL), "must come from ol.aalen_johansen"),
        (lambda: RISKS.plot(observed=observed("arm")), "has the groups"),
        (lambda: PLAIN.plot(observed=observed()), "Give both the same names"),
        (lambda: RISKS.plot(observed=observed(time_unit="days")), "both years and days"),
        (lambda: RISKS.given("event-free", 1).plot(observed=observed()), "without given"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ol.OutliveError, match=words):
        call()


def test_relative_survival_is_refused():
    options = {"background": ol.LifeTable([0], [[0.01]], ("both",)), "age": "age", "time_unit": "years"}
    fit = ol.fit("Surv(os_time, os_event)", TRIAL.assign(age=60), "exponential", **options)
    with pytest.raises(ol.OutliveError, match="whole hazard"):
        ol.multistate({("well", "dead"): fit})


def test_a_forward_clock_over_durations_is_noted():
    assert "without late entry" in " ".join(illness(fits("reset", "weibull"), "forward").notes)
    assert "without late entry" not in " ".join(illness(fits("forward", "weibull"), "forward").notes)
    assert "without late entry" not in " ".join(constants(LINE, "forward").notes)
