import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import FILES, REFERENCE, reference

from outlive import LifeTable, OutliveError, fit, read
from outlive.data.prepare import prepare

INF, NAN = np.inf, np.nan
REFUSED = [case for case in reference("hard_cases/cases.json") if "message_contains" in case["expect"]]


def bounds(formula, data, **options):
    outcome = prepare(formula, data, **options).outcome
    return list(zip(outcome.lower.tolist(), outcome.upper.tolist(), strict=True))


@pytest.mark.parametrize("case", REFUSED, ids=lambda case: case["name"])
def test_hard_cases_are_refused(case):
    with pytest.raises(OutliveError, match=case["expect"]["message_contains"]):
        prepare(case["formula"], pd.read_csv(REFERENCE / "hard_cases" / f"{case['name']}.csv"))


@pytest.mark.parametrize(
    ("event", "values"),
    [
        ("s", [1, 0, 0]),
        ("s", [True, False, False]),
        ("s", ["1", "0", "0.0"]),
        ("s", ["Dead ", "ALIVE", "censored"]),
        ("s", ["Yes", "n", "FALSE"]),
        ("s == 2", [2, 1, 1]),
        ("s == 'DEAD'", ["Dead", "lost", "well"]),
        ("s %in% c('dead', 'relapse')", ["dead", "lost", "well"]),
        ("1 - s", [0, 1, 1]),
        ("!s", [False, True, True]),
        ("!is.na(s)", [4.5, NAN, NAN]),
        ("censored(s)", [0, 1, 3]),
        ("censored(s)", ["no", "Yes", "yes"]),
        ("censored(s)", ["event", "censored", "alive"]),
    ],
)
def test_event_codings(event, values):
    assert bounds(f"Surv(event = {event}, time = t)", {"t": [1, 2, 0], "s": values}) == [
        (1, 1),
        (2, INF),
        (0, INF),
    ]


def test_intervals_in_each_spelling():
    expected = [(0, 2), (1, INF), (3, 3), (1, 4)]
    data = {"a": [NAN, 1, 3, 1], "b": [2, NAN, 3, 4], "t": [2, 1, 3, 1], "code": [2, 0, 1, 3]}
    assert bounds("Interval(a, b)", data) == bounds("Surv(a, b, type='interval2')", data) == expected
    assert bounds("Surv(t, b, code, type='interval')", data) == expected
    assert bounds("Surv(t, e, type='left')", {"t": [1, 2], "e": [1, 0]}) == [(1, 1), (0, 2)]
    assert bounds("Interval(a, b, entry=e)", {"a": [0, 2], "b": [3, INF], "e": [1, 1]}) == [(1, 3), (2, INF)]


def test_zero_time_truncation_and_units():
    data = {"t": [0, 6, 12], "e": [1, 0, 1], "end": [24, 24, INF], "h": [0.01, 0.02, 0.0]}
    options = {
        "zero_time": 3,
        "truncation": "end",
        "background": "h",
        "time_unit": "mo",
        "output_unit": "years",
    }
    sample = prepare("Surv(t, e)", data, **options)
    np.testing.assert_allclose([sample.outcome.lower, sample.outcome.upper], [[0, 0.5, 1], [0.25, 2, 1]])
    np.testing.assert_allclose(sample.outcome.truncation, [2, 2, INF])
    np.testing.assert_allclose(sample.background.hazard, [0.12, 0.24, 0])
    assert sample.time_unit == "years"
    assert bounds("Surv(t, e)", data, events_at_zero=True)[0] == (0, 0)
    assert prepare("Surv(t, e == 5)", data, needs_events=False).outcome.events == 0


def test_life_table_background():
    table = LifeTable(np.array([0.0, 61]), np.array([[0.1, 0.3], [0.05, 0.2]]), ("male", "female"))
    data = {"t": [24, 6], "e": [1, 0], "age": [60, 60], "sex": ["M", "F"]}
    sample = prepare("Surv(t, e)", data, background=table, age="age", sex="sex", time_unit="months")
    np.testing.assert_allclose(sample.background.hazard, [0.3 / 12, 0.05 / 12])
    np.testing.assert_allclose(sample.background.cumhaz["lower"], [0.4, 0.025])
    np.testing.assert_allclose(sample.background.cumhaz["upper"], [0.4, INF])
    assert sample.take(np.array([1])).background.mortality.sex.tolist() == [1]
    assert sample.difference_from(prepare("Surv(t, e)", data)) is None
    with pytest.raises(OutliveError, match="time_unit"):
        prepare("Surv(t, e)", data, background=table, age="age", sex="sex")


STARTS = [datetime.date(2020, 1, 2), datetime.date(2020, 3, 4)]
ENDS = [datetime.date(2020, 2, 1), datetime.date(2020, 3, 25)]


@pytest.mark.parametrize(
    "style",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d%b%Y", "%B %d, %Y", "%Y/%m/%d 00:00", "%Y%m%d"],
)
def test_text_dates(style):
    data = {"start": [day.strftime(style) for day in STARTS], "end": [day.strftime(style) for day in ENDS]}
    assert bounds("Surv(end - start)", data) == [(30, 30), (21, 21)]


def test_date_columns():
    data = {"start": STARTS, "end": ENDS}
    stamps = {name: pd.to_datetime(days, utc=True) for name, days in data.items()}
    compact = {name: [int(f"{day:%Y%m%d}") for day in days] for name, days in data.items()}
    for form in (data, pl.DataFrame(data), pd.DataFrame(stamps), compact):
        sample = prepare("Surv(as.numeric(end - start) + 1)", form)
        assert (sample.outcome.lower.tolist(), sample.time_unit) == ([31, 22], "days")
    assert bounds("Surv(end - start)", data, output_unit="weeks")[1] == pytest.approx((3, 3))
    assert bounds("Surv(pmin(end, '2020-03-05') - start)", data, where="start > '2020-02-01'") == [(1, 1)]


@pytest.mark.parametrize(
    ("formula", "data", "options", "words"),
    [
        ("Surv(t)", {"t": [1, -2]}, {}, "t is negative in row 2"),
        ("Surv(t)", {"t": [1, INF]}, {}, "infinite"),
        ("Surv(t)", {"t": [1, None]}, {}, "missing values in t, row 2"),
        ("Surv(t)", {"t": ["1", ">60"]}, {"missing": "drop"}, "'>60' in row 2"),
        ("Surv(t)", {"t": STARTS}, {}, "dates"),
        ("Surv(t)", {"t": []}, {}, "no rows"),
        ("Surv(t)", {"t": [1], "u": [1, 2]}, {}, "same length"),
        ("Surv(t)", {"T ": [1], "T": [2]}, {}, "More than one"),
        ("Surv(t)", "trial.csv", {}, "ol.read"),
        ("t ~ 1", {"t": [1]}, {}, "starts with Surv"),
        ("Surv(t) ~ x", {"t": [1, 2, 3], "x": ["4", "n/a", "5"]}, {}, "'n/a' in row 2"),
        ("Surv(t, s)", {"t": [1, 2], "s": [1, 2]}, {}, "s == 2"),
        ("Surv(t, s)", {"t": [1, 2], "s": ["dead", "lost"]}, {}, "'lost' in row 2"),
        ("Surv(t, CNSR)", {"t": [1, 2], "cnsr": [1, 0]}, {}, "CNSR == 0"),
        ("Surv(t, censored)", {"t": [1, 2], "censored": [1, 0]}, {}, "censoring flag"),
        ("Surv(t, s != 'alive')", {"t": [1, 2], "s": ["dead", "well"]}, {}, "Unknown value of s"),
        ("Surv(t, censored(s))", {"t": [1, 2], "s": [0, -1]}, {}, "censoring flag"),
        ("Surv(a, t, s)", {"a": [2], "t": [2], "s": [0]}, {}, "entry"),
        ("Interval(a, b)", {"a": [2], "b": [1]}, {}, "below"),
        ("Interval(a, b)", {"a": [1, NAN], "b": [2, NAN]}, {}, "both a and b, row 2"),
        ("Surv(b - a)", {"a": ["01/02/2020"], "b": ["03/04/2020"]}, {}, "ambiguous"),
        ("Surv(b - a)", {"a": ["13/02/2020"], "b": ["03/14/2020"]}, {}, "mix day first"),
        ("Surv(b - a)", {"a": ["2020-01-01"], "b": ["2020-02-30"]}, {}, "must hold dates"),
        ("Surv(b - a)", {"a": STARTS, "b": ENDS}, {"time_unit": "years"}, "output_unit"),
        ("Surv(t)", {"t": [1]}, {"output_unit": "years"}, "time_unit"),
        ("Surv(t)", {"t": [3], "end": [2]}, {"truncation": "end"}, "truncation"),
        ("Surv(t)", {"t": [1], "n": [1.5]}, {"counts": "n"}, "fractional"),
        ("Surv(t)", {"t": [1], "n": [-1]}, {"weights": "n"}, "negative"),
        ("Surv(t)", {"t": [1], "n": [0]}, {"counts": "n"}, "zero in every row"),
        ("Surv(t)", {"t": [1]}, {"weight": "n"}, "Did you mean 'weights'"),
        ("Surv(t)", {"t": [1]}, {"weights": [1]}, "name of a column"),
        ("Surv(t)", {"t": [1]}, {"missing": "omit"}, '"drop"'),
        ("Surv(t)", {"t": [1]}, {"zero_time": 0}, "positive"),
        ("Surv(t)", {"t": [1]}, {"reference": {"t": 1}}, "not a factor"),
    ],
)
def test_bad_input_is_refused(formula, data, options, words):
    with pytest.raises(OutliveError, match=words):
        prepare(formula, data, **options)


def test_a_refusal_gives_the_files_own_rows(tmp_path):
    path = tmp_path / "trial.csv"
    path.write_text("My trial\n\ntime,event\n1,1\n\n-2,1\n3,0\n")
    with pytest.raises(OutliveError, match="row 6 of the file"):
        prepare("Surv(time, event)", read(path))


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("Thursday, March 25, 2021", "Thu 1st of April 2021"),
        ("2021-03-25 00:00:00 UTC", "2021-04-01T00:00:00Z"),
        ("2021-03-25", 44287),
        ("25MAR2021", "44287"),
        ("25MAR2021:06:30:00", "01APR21:06:30:00"),
        ("2021/03/25", "2021/04/01"),
        ("25/03/2021 6:30 pm EST", "2021.4.1 18:30"),
        (25032021, 1042021),
        (3252021, 4012021),
    ],
)
def test_other_spellings_of_a_week(start, end):
    assert bounds("Surv(end - start)", {"start": [start], "end": [end]}) == [(7, 7)]


def test_six_digit_dates_are_not_subtracted_as_numbers():
    with pytest.raises(OutliveError, match="dates of six digits"):
        prepare("Surv(end - start)", {"start": [210325] * 5, "end": list(range(210401, 210406))})


def test_numbered_states():
    assert bounds("Surv(t, s)", {"t": [1, 2], "s": ["1:DECEASED", "0:LIVING"]}) == [(1, 1), (2, INF)]


@pytest.mark.parametrize(
    "name",
    ["censor", "cens", "os_censor", "OSCENS", "pfs.cens", "Censoring", "censorFlag", "os_censored", "cens1"],
)
def test_a_name_that_is_used_both_ways_is_refused(name):
    data = {"t": [1, 2], name: [1, 0]}
    with pytest.raises(OutliveError, match=rf"censored\({name}\) .* write {name} == 1"):
        prepare(f"Surv(t, {name})", data)
    assert bounds(f"Surv(t, {name} == 1)", data) == [(1, 1), (2, INF)]
    assert bounds(f"Surv(t, censored({name}))", data) == [(1, INF), (2, 2)]
    assert bounds(f"Surv(t, {name})", data | {name: ["event", "censored"]}) == [(1, 1), (2, INF)]


@pytest.mark.parametrize("name", ["censrec", "event_censor", "uncensored", "Status (0=censored)"])
def test_names_that_say_which_way_they_are_coded(name):
    assert bounds(f"Surv(t, `{name}`)", {"t": [1, 2], name: [1, 0]}) == [(1, 1), (2, INF)]


@pytest.mark.parametrize(
    "codes", [["F", "S"], ["Failure", "Suspension"], ["f", "Suspended"], ["F", "censored"], ["T", "F"]]
)
def test_failures_and_suspensions(codes):
    assert bounds("Surv(t, s)", {"t": [1, 2], "s": codes}) == [(1, 1), (2, INF)]


def test_grouped_failures_and_suspensions():
    weibull = fit("Surv(months, state)", read(FILES / "grouped_fs.csv"), "weibull", counts="qty")
    np.testing.assert_allclose(weibull.table["estimate"], [1.445099, 482.4734], rtol=1e-6)


@pytest.mark.parametrize("codes", [["F", "F"], ["F", "C"], ["S", "dead"], ["F", "M"], ["S", "T", "F"]])
def test_a_hint_offers_every_value_and_guesses_none(codes):
    with pytest.raises(OutliveError, match="say which value is the event") as refusal:
        prepare("Surv(t, s)", {"t": range(1, len(codes) + 1), "s": codes})
    assert all(f's == "{code}"' in str(refusal.value) for code in codes)


def test_a_time_zone_shifts_no_date():
    zoned = pd.DataFrame(
        {"start": pd.to_datetime(STARTS), "end": pd.to_datetime(ENDS).tz_localize("Asia/Tokyo")}
    )
    text = {"start": STARTS, "end": [f"{day}T00:00+09:00" for day in ENDS]}
    objects = {"start": STARTS, "end": list(zoned["end"].astype(object))}
    for data in (zoned, pl.from_pandas(zoned), text, objects):
        assert bounds("Surv(end - start)", data) == [(30, 30), (21, 21)]
    assert bounds("Surv(b - a)", {"a": ["2020-01-01T12:00+12:00"], "b": ["2020-01-02T00:00Z"]}) == [(1, 1)]


@pytest.mark.parametrize(
    "text", ["March 2021", "2021-03", "25 March", "45/03/21", "30/02/2021", "T1 N0", "12.5"]
)
def test_no_part_of_a_date_is_made_up(text):
    with pytest.raises(OutliveError, match="must hold dates"):
        prepare("Surv(end - start)", {"start": ["2020-01-01"] * 2, "end": ["2021-03-25", text]})


@pytest.mark.parametrize("text", ["02/03/21", "2.3.2021", "02-03-2021 10:30", "Tue 02/03/2021", "02032021"])
def test_an_order_of_day_and_month_that_nothing_settles(text):
    with pytest.raises(OutliveError, match="ambiguous"):
        prepare("Surv(end - start)", {"start": ["2020-01-01"], "end": [text]})


def test_two_digit_years():
    assert bounds("Surv(b - a)", {"a": ["31-Dec-69"], "b": ["01-Jan-68"]}) == [(35_795, 35_795)]
