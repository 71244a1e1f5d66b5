"""Life tables as they are published, and units of time."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FILES, REAL, needs_real_files

import outlive as ol
from outlive.data.units import unit_name, years_per

US = ol.life_table("us")
QX = np.array([[0.01, 0.02, 0.04], [0.005, 0.01, 0.03]])
WIDE = "60,0.01,0.005\n61,0.02,0.01\n62,0.04,0.03\n"
PER_1000 = "60,10,5\n61,20,10\n62,40,30\n"
LONG = "M,60,0.01\nM,61,0.02\nM,62,0.04\nF,62,0.03\nF,61,0.01\nF,60,0.005\n"
SIDE_BY_SIDE = (
    "60,0.3,0.01,900,,60,0.3,0.005,900\n61,0.3,0.02,800,,61,0.3,0.01,800\n62,0.3,0.04,700,,62,0.3,0.03,700\n"
)
YEARS = "year,sex,age,qx\n" + "".join(f"{year},{row}\n" for year in (2018, 2019) for row in LONG.split())


def table(text, **options):
    return ol.life_table(io.StringIO(text), **options)


LAYOUTS = {
    "a column per sex": "age,qx_male,qx_female\n" + WIDE,
    "title and notes": f'"Males and females",,\n,,\nage (x),q(x) Men,q(x) Women\n{WIDE}\nSource: X\n',
    "measure in the title": "Probability of dying within a year\nAge,Male,Female\n" + WIDE,
    "measure below": "Age,Males,Females\n,qx,qx\n" + WIDE,
    "measure above": ",Death probability,\nAge,Male,Female\n" + WIDE,
    "sex above": "Age,Males,Females\nx,qx,qx\n" + WIDE,
    "per 1,000": 'age,"qx male (per 1,000)","qx female (per 1,000)"\n' + PER_1000,
    "per 1,000 in the title": "Probability of death per 1000\nage,male,female\n" + PER_1000,
    "per 1,000 as a unit": "age,qx male,qx female\n(years),(per 1000),(per 1000)\n" + PER_1000,
    "radix in the title": "Per 100000 births\nage,qx male,qx female\n" + WIDE,
    "long": "sex,age,qx\n" + LONG + "Total,60,0.1\nTotal,61,0.1\n",
    "side by side": "National Life Tables\n\nMales,,,,,Females\nage,mx,qx,lx,,age,mx,qx,lx\n" + SIDE_BY_SIDE,
    "bands of one year": "Age (years),qx male,qx female\n60–61,0.01,0.005\n61-62,0.02,0.01\n62+,0.04,0.03\n",
    "decimal commas": "age;qx_m;qx_f\n" + WIDE.replace(",", ";").replace(".", ","),
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_published_layouts(text):
    found = table(text)
    assert (found.ages.tolist(), found.sexes) == ([60, 61, 62], ("male", "female"))
    np.testing.assert_allclose(found.rates, -np.log(1 - QX))


def test_frames():
    frame = pd.DataFrame({"age": [60, 61, 62], "male": QX[0], "female": QX[1]})
    np.testing.assert_allclose(ol.life_table(frame, measure="mx").rates, QX)
    np.testing.assert_allclose(ol.life_table(frame.set_index("age"), measure="qx").rates, -np.log(1 - QX))
    titled = pd.read_csv(io.StringIO(LAYOUTS["title and notes"]))
    np.testing.assert_allclose(ol.life_table(titled).rates, -np.log(1 - QX))


def test_rates_in_columns_aligned_with_spaces():
    found = table(
        "Utopia, Death rates (period 1x1), \tLast modified: 01 Jan 2020;  Methods Protocol: v6 (2017)\n\n"
        "  Year    Age    Female    Male    Total\n"
        "  2018    0      0.9       0.9     0.9\n"
        "  2019    0      0.001     0.002   0.5\n"
        "  2019    1+     0.003     0.004   0.5\n",
        year=2019,
    )
    np.testing.assert_allclose(found.rates, [[0.002, 0.004], [0.001, 0.003]])


def test_a_calendar_year_is_picked():
    np.testing.assert_allclose(table(YEARS, year=2019).rates, -np.log(1 - QX))
    np.testing.assert_allclose(table("age,qx 2018,qx 2019\n" + WIDE, year=2019).rates, -np.log(1 - QX[1:]))


@pytest.mark.parametrize("ages", [("0", "1", "5", "10"), ("<1", "1-4", "5 to 9", "10 and over")])
def test_abridged_bands_keep_the_chance_of_surviving_each(ages):
    found = table("age,qx\n" + "".join(f"{a},{q}\n" for a, q in zip(ages, [0.1, 0.2, 0.3, 1], strict=True)))
    np.testing.assert_allclose(np.exp(-found.cumhaz([1, 5, 10], 0)), np.cumprod([0.9, 0.8, 0.7]))
    assert found.last_age == 10


def test_annual_probabilities_and_rates_in_bands_are_not_divided():
    assert table("age,annual qx\n60-64,0.1\n65-69,0.2\n").hazard(62, 0) == pytest.approx(-np.log(0.9))
    assert table("age,deaths per 100000\n60,900\n70,2000\n").hazard(62, 0) == pytest.approx(0.009)


REFUSED = {
    "measure not stated": ("age,male,female\n" + WIDE, 'measure="qx"'),
    "measure of one sex": ("age,qx male,female\n" + WIDE, "'female' does not say"),
    "several years": (YEARS, "2019 and 2018. Pick one with year="),
    "columns not told apart": ("age,qx low,qx high\n" + WIDE, "Several columns"),
    "sex codes": ("sex,age,qx\n" + LONG.replace("M", "1").replace("F", "2"), "codes are ambiguous"),
    "two populations": ("sex,age,qx\n" + LONG * 2, "age is repeated in rows 8, 9 and 10"),
    "scale not stated": ("age,qx male,qx female\n" + PER_1000, "too large for qx in rows 2, 3 and 4"),
    "missing age": ("age,qx\n60,0.1\n61,0.1\n63,0.1\n", "not one year on in row 3"),
    "missing band": ("age,qx\n60-64,0.1\n70-74,0.1\n", "does not meet the next in row 2"),
    "missing value": ("age,qx\n60,0.1\n61,\n62,0.1\n", "not a number in row 3"),
    "early certainty": ("age,qx\n60,0.1\n61,1\n62,0.1\n", "before the last age in row 3"),
    "no ages": ("time,qx\n1,0.1\n2,0.1\n", "no column named age"),
    "no mortality": ("age,lx,ex\n60,900,20\n61,800,19\n", "Name one qx or mx"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals(text, message):
    with pytest.raises(ol.OutliveError, match=message):
        table(text)


def test_sex_codes():
    assert US.sex_codes(["M", " female", "Women", "men"]).tolist() == [0, 1, 1, 0]
    assert table("age,qx\n0,0.1\n1,0.2\n").sex_codes([1, 2]).tolist() == [0, 0]
    for values in ([1, 2], ["m", None]):
        with pytest.raises(ol.OutliveError, match="words male and female"):
            US.sex_codes(values)
    with pytest.raises(ol.OutliveError, match="no female rates"):
        table("Life table for males\nage,qx\n0,0.1\n1,0.2\n").sex_codes(["f"])


def test_the_bundled_table_and_its_ends():
    assert US.hazard(70.9, 0) == pytest.approx(-np.log(1 - 0.0223033))
    assert US.last_age == 109
    assert US.hazard(150, 1) == pytest.approx(-np.log(1 - 0.600419))
    assert US.cumhaz(np.zeros((4, 1)), [0, 1]).tolist() == [[0, 0]] * 4
    with pytest.raises(ol.OutliveError, match="starts at age 60, so it has no rate for age 59"):
        table(LAYOUTS["long"]).hazard([59, 60], 0)
    with pytest.raises(ValueError, match="read-only"):
        US.rates[0, 0] = 1
    assert repr(pickle.loads(pickle.dumps(US))) == repr(US)


@given(age=st.integers(0, 130), part=st.floats(0, 1), sex=st.integers(0, 1))
def test_the_cumulative_hazard_is_the_integral_of_the_hazard(age, part, sex):
    expected = US.hazard(np.arange(age), sex).sum() + part * US.hazard(age, sex)
    assert US.cumhaz(age + part, sex) == pytest.approx(expected)


def test_the_uk_table():
    uk = ol.life_table("UK")
    np.testing.assert_allclose(1 - np.exp(-uk.hazard([0, 100], [0, 1])), [0.004224, 0.350742])
    assert "Office for National Statistics" in uk.name and uk.end == np.inf


@needs_real_files
def test_the_uk_table_is_the_published_one():
    np.testing.assert_array_equal(ol.life_table(REAL / "life_table_uk.csv").rates, ol.life_table("uk").rates)


def test_units():
    assert [unit_name(text) for text in ("HRS", "d", "Week", "mos", "yr.")] == [
        "hours",
        "days",
        "weeks",
        "months",
        "years",
    ]
    assert years_per("weeks") == 7 / 365.25
    with pytest.raises(ol.OutliveError, match="Unknown time unit 'm'"):
        unit_name("m")


KEYED = [
    (sex, age, q)
    for sex, row in zip("MF", QX, strict=True)
    for age, q in zip(["Y_LT1", "Y1", "Y_GE2"], row, strict=True)
]
BY_YEAR = {
    "Eurostat CSV": "LAST UPDATE,indic_de,sex,age,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n"
    + "".join(
        f"14/03/24 23:00:00,{indicator},{sex},{age},DE,{year},{value},\n"
        for sex, age, q in KEYED
        for indicator, year, value in [
            ("PROBDEATH", 2019, q),
            ("PROBDEATH", 2018, 0.5),
            ("PROBSURV", 2019, 1 - q),
        ]
    ),
    "Eurostat TSV": "freq,indic_de,sex,age,geo\\TIME_PERIOD\t2018 \t2019 \n"
    + "".join(f"A,PROBDEATH,{sex},{age},DE\t0.5 \t{q} {'p' if q == 0.04 else ''}\n" for sex, age, q in KEYED),
    "a column per year": "Mortality (qx) 2018 to 2019\nsex,age,2018,2019\n"
    + "".join(f"{sex},{age},0.5,{q}\n" for sex, age, q in KEYED),
}


@pytest.mark.parametrize("text", BY_YEAR.values(), ids=BY_YEAR)
def test_layouts_of_several_years(text):
    np.testing.assert_allclose(table(text, year=2019).rates, -np.log(1 - QX))


def test_nobody_is_immortal_past_the_last_observed_death():
    found = table("Death rates\nage,male,female\n108,0.7,0.6\n109,0,0.8\n110+,.,0\n")
    assert found.hazard(115, [0, 1]).tolist() == [0.7, 0.8]


OPEN_BANDS = {
    "mx": "age,mx,qx\n83,0.06,0.058\n84,0.07,0.068\n85+,0.16,1\n",
    "ex": "age,qx,lx,ex\n83,0.058,900,7\n84,0.068,850,6.6\n85 and over,1,790,6.25\n",
    "a plain last age": "age,qx,mx\n83,0.058,0.06\n84,0.068,0.07\n85,1,0.16\n",
    "no last qx": "age,qx,e(x)\n83,0.058,7\n84,0.068,6.6\n85+,,6.25\n",
    "only rates": "age,mx\n83,0.06\n84,0.07\n85,0.16\n",
    "per 1,000": "age,qx,deaths per 1000\n83,0.058,60\n84,0.068,70\n85+,1,160\n",
    "cut short, with ex": "age,qx,ex\n83,0.058,7\n84,0.068,6.6\n85,0.075,6.25\n",
    "bands": "age,nqx,ex\n75-79,0.2,11\n80-84,0.3,8\n85+,1,6.25\n",
}


@pytest.mark.parametrize("text", OPEN_BANDS.values(), ids=OPEN_BANDS)
def test_an_open_last_age_takes_its_own_rate(text):
    np.testing.assert_allclose(table(text).hazard([85, 120], 0), 0.16)


def test_ten_years_from_85():
    people = ol.Population(ol.life_table(FILES / "life_open_band.csv"), age=85, time_unit="years")
    assert people.survival(10)["estimate"][0] == pytest.approx(np.exp(-1.6))


@pytest.mark.parametrize(
    ("name", "year", "last_age", "rates"),
    [
        ("who_life_table.csv", None, 85, [0.192, 0.128]),
        ("who_life_table.csv", 2019, 85, [0.192, 0.128]),
        ("eurostat_one_year.tsv", None, 85, [0.17, 0.17]),
        ("eurostat_85_and_95.tsv", 2020, 85, [0.17, 0.17]),
        ("eurostat_85_and_95.tsv", 2022, 95, [0.36, 0.36]),
    ],
)
def test_who_and_eurostat(name, year, last_age, rates):
    found = ol.life_table(FILES / name, year=year)
    assert (found.last_age, found.hazard(110, [0, 1]).tolist()) == (last_age, rates)
    assert found.hazard(82, 0) == pytest.approx(0.057729 if "who" in name else -np.log(1 - 0.07705))


WHO_INDICATORS = {
    "nMx - age-specific death rate between ages x and x+n": [0.004, 0.001, 0.2],
    "nqx - probability of dying between ages x and x+n": [0.004, 0.004, 1],
    "lx - number of people left alive at age x": [100000, 99600, 99200],
    "Tx - person-years lived above age x": [900000, 800000, 400000],
    "ex - expectation of life at age x": [9, 8, 5],
}
WHO_ROWS = [
    (name, age, value)
    for name, values in WHO_INDICATORS.items()
    for age, value in zip(["&lt;1 year", "1-4  years", "5+ years"], values, strict=True)
]
WHO = {
    "years side by side": ",,2019,2019,2019,2015,2015,2015\nIndicator,Age Group"
    + ",Both sexes,Male,Female" * 2
    + "".join(f"\n{name},{age},{value},{value},{value},0.5,0.5,0.5" for name, age, value in WHO_ROWS),
    "a row per value": "Indicator,Location,Period type,Period,Dim1 type,Dim1,Dim2 type,Dim2,FactValueNumeric,Value"
    + "".join(
        f"\n{name},Utopia,Year,{year},Sex,{sex},Age Group,{age},{value if year == 2019 else 0.5},0.1"
        for name, age, value in WHO_ROWS
        for sex in ("Male", "Female", "Both sexes")
        for year in (2015, 2019)
    ),
}


@pytest.mark.parametrize("text", WHO.values(), ids=WHO)
def test_whole_who_tables(text):
    np.testing.assert_allclose(table(text, year=2019).rates, [[0.004, 0.001, 0.2]] * 2)
    with pytest.raises(ol.OutliveError, match="year="):
        table(text)


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("age,qx\n83,0.058\n84,0.068\n85+,1\n", 85),
        ("age,qx\n83,0.058\n84,0.068\n", 85),
        ("age,mx,qx\n83,0.06,0.058\n84,0.07,0.068\n", 85),
        ("age,mx\n75-79,0.03\n80-84,0.06\n", 85),
        ("age,qx\n98,0.3\n99,0.35\n100+,1\n", np.inf),
    ],
)
def test_where_a_table_ends(text, end):
    assert table(text).end == end


def test_a_short_table_is_refused_only_past_its_end(tmp_path):
    short = table("age,qx\n" + "".join(f"{age},0.02\n" for age in range(20, 80)))
    people = ol.Population(short, age=70, time_unit="years")
    bc = ol.dataset("bc")
    models = ol.compare("Surv(recyrs, censrec)", bc, "weibull", time_unit="years")
    floored = models.best.curve().floor(people)
    relative = {"background": short, "age": "age", "time_unit": "years"}
    assert people.survival(10)["estimate"][0] == pytest.approx(0.98**10)
    assert floored.rmst(10)["estimate"][0] <= models.best.rmst(10)["estimate"][0]
    assert "ends at age 80" in repr(people)
    assert ol.fit("Surv(recyrs, censrec)", bc.assign(age=70), "weibull", **relative).status == "converged"
    assert models.workbook(tmp_path / "m.xlsx", population=people, horizon=10).exists()
    for use in (
        lambda: short.hazard(81, 0),
        lambda: people.survival(11),
        lambda: floored.hazard(11),
        lambda: floored.rmst(11),
        lambda: floored.quantile(0.99),
        floored.mean,
        lambda: ol.fit("Surv(recyrs, censrec)", bc.assign(age=75), "weibull", **relative),
        lambda: models.workbook(tmp_path / "m.xlsx", population=people, horizon=11),
        lambda: models.report(tmp_path / "r.html", population=people, horizon=11, resamples=0),
    ):
        with pytest.raises(ol.OutliveError, match="ends at age 80"):
            use()
