import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FILES

from outlive import OutliveError, dataset, read
from outlive.data.prepare import prepare, prepare_groups

COLON = dataset("colon")
ADAM = pd.DataFrame(
    {
        "PARAMCD": ["OS", "OS", "OS", "PFS", "PFS", "PFS"],
        "AVAL": [5, 6, 7, 1, 2, 3],
        "AGE": [40, 60, 70, 40, 60, np.nan],
        "FLAG": ["Y", None, "Y", "Y", "", "Y"],
        "BAND": [">=65", "A & B", ">=65"] * 2,
    }
)


@pytest.mark.parametrize(
    ("where", "positions"),
    [
        ("PARAMCD=OS", [0, 1, 2]),
        ("paramcd == pfs", [3, 4, 5]),
        ('PARAMCD == "OS" & AGE > 50', [1, 2]),
        (["PARAMCD = 'OS'", "AGE=60"], [1]),
        (["PARAMCD != OS", "FLAG=Y"], [3, 5]),
        (["PARAMCD=OS", "FLAG != 'Y'"], [1]),
        (["PARAMCD=OS", "BAND=>=65"], [0, 2]),
        (["PARAMCD=OS", "BAND=A & B"], [1]),
        (["PARAMCD=OS", "AGE < 50 | AGE > 65"], [0, 2]),
    ],
)
def test_where(where, positions):
    assert prepare("Surv(AVAL)", ADAM, where=where).positions.tolist() == positions


@pytest.mark.parametrize(
    ("where", "words"),
    [
        (None, "must not be pooled"),
        ("FLAG=Y", "must not be pooled"),
        ("PARAMCD=DOR", "Choose from OS or PFS"),
        ("PARAMCD == 'PFS' & AGE > 50", "missing values .* row 6"),
        ("AVAL > 99", "No row"),
        ("AVAL", "true or false"),
    ],
)
def test_bad_where(where, words):
    with pytest.raises(OutliveError, match=words):
        prepare("Surv(AVAL)", ADAM, where=where)


def test_endpoints_may_be_split_but_not_pooled_within_groups():
    assert prepare_groups("Surv(AVAL)", ADAM, "paramcd").by == ("PARAMCD",)
    with pytest.raises(OutliveError, match="pooled"):
        prepare_groups("Surv(AVAL)", ADAM, "BAND")


def test_dropped_and_zero_rows_leave_with_their_levels():
    data = {"t": [1, 2, 0, 4, 5], "g": ["b", "c", "a", None, "b"], "n": [2, 1, 0, 1, 3]}
    sample = prepare("Surv(t) ~ g", data, counts="n", missing="drop")
    assert (sample.design.names, sample.n, sample.positions.tolist()) == (("gc",), 6, [0, 1, 4])
    assert sample.notes == ("Dropped 1 of 5 rows for missing values (g: 1).",)


def test_each_group_has_a_sample_or_a_reason():
    data = {
        "site": ["S10"] * 3 + ["S2"] * 2 + ["S1"] * 2 + ["S3", "S4"],
        "t": range(1, 10),
        "e": [1, 1, 0, 0, 0, 1, 1, 1, None],
        "arm": list("ABCABBCAA"),
    }
    split = prepare_groups("Surv(t, e) ~ arm", data, ["SITE"], missing="drop")
    s1, s2, s3, s4, s10 = split.groups
    assert (split.by, s10.key, len(split.notes)) == (("site",), ("S10",), 1)
    assert [group.sample.design.names for group in (s1, s3, s10)] == [("armC",), (), ("armB", "armC")]
    assert (s1.sample.positions.tolist(), s2.n, s2.events) == ([5, 6], 2, 0)
    assert "reference is 'B'" in s1.sample.notes[0]
    assert "no events" in s2.reason
    assert "No row is left" in s4.reason
    with pytest.raises(OutliveError, match="not seen"):
        s1.sample.encode({"arm": "A"})


def test_too_many_groups():
    with pytest.raises(OutliveError, match="limit of 10,000"):
        prepare_groups("Surv(t)", {"t": np.arange(1, 10_002)}, "t")


def test_default_profiles_are_real_categories():
    sample = prepare(
        "Surv(time, event) ~ node4 + log(age)", COLON, weights="time", ancillary={"shape": "arm"}
    )
    frame = sample.default_profiles.frame
    assert frame.node4.tolist() == [0, 0, 0, 1, 1, 1]
    assert frame.arm.tolist() == ["Lev", "Lev_5FU", "Obs"] * 2
    np.testing.assert_allclose(frame.age, np.average(COLON.age, weights=COLON.time))
    banded = prepare("Surv(time, event) ~ sex + I(age > 60)", COLON).default_profiles
    assert banded.design.columns.tolist() == [[0, 0, 1, 1], [0, 1, 0, 1]]
    assert banded.frame.age.nunique() == 2
    empty = prepare("Surv(time, event)", COLON)
    assert (empty.default_profiles.frame.shape, empty.groups().names) == ((1, 0), ("All",))
    assert len(empty.encode(COLON[:3])) == 3


def test_newdata_forms_and_refusals():
    sample = prepare("Surv(time, event) ~ arm + age", COLON)
    row = {"arm": "obs ", "AGE": 50}
    for newdata in (row, [row], pd.Series(row), pd.DataFrame([row])):
        profiles = sample.encode(newdata)
        assert profiles.design.columns.tolist() == [[0], [1], [50]]
        assert profiles.frame.to_dict("list") == {"arm": ["Obs"], "age": [50]}
    bad = {"not seen": {"arm": "D"}, "no value for age": {"AGE": None}, "numbers": {"AGE": "old"}}
    for words, change in bad.items():
        with pytest.raises(OutliveError, match=words):
            sample.encode(row | change)
    with pytest.raises(OutliveError, match="lacks age"):
        sample.encode({"arm": "Obs"})


def test_cells_group_by_numbers_too():
    sample = prepare("Surv(time, event) ~ age + I(2 * age) + strata(sex)", COLON, groups_only=True)
    labels, frame = sample.cells()
    assert sample.design.names == ()
    np.testing.assert_array_equal(frame[["age", "sex"]].iloc[labels.codes], COLON[["age", "sex"]])
    assert len(sample.cells(with_strata=False)[1]) == COLON.age.nunique()


@given(st.randoms())
def test_identity_ignores_row_order(random):
    shuffled = COLON.sample(frac=1, random_state=random.randrange(1000))
    one, other = (prepare("Surv(time, event)", data, weights="age") for data in (COLON, shuffled))
    assert (one.difference_from(other), one.fingerprint) == (None, other.fingerprint)


def test_differences_are_named():
    sample = prepare("Surv(time, event)", COLON)
    others = {
        "other rows (929": prepare("Surv(time, event)", COLON[1:]),
        "other rows (as many": prepare("Surv(time, event)", COLON.assign(event=COLON.event[::-1].to_numpy())),
        "time unit": prepare("Surv(time / 365.25, event)", COLON),
        "weights": prepare("Surv(time, event)", COLON, weights="age"),
        "background": prepare("Surv(time, event)", COLON, background="age"),
    }
    for words, other in others.items():
        assert words in sample.difference_from(other)
    counted = prepare("Surv(t)", {"t": [1, 2], "n": [2, 1]}, counts="n")
    assert counted.difference_from(prepare("Surv(t)", {"t": [1, 2, 1]})) is None
    assert counted.fingerprint != prepare("Surv(t)", {"t": [1, 2, 2]}).fingerprint


def test_positions_follow_take():
    sample = prepare("Surv(time, event)", COLON).take(slice(10, None, 2)).take(np.array([3, 0]))
    assert sample.positions.tolist() == [16, 10]


@pytest.mark.parametrize(
    ("name", "values"),
    [("PARAM", ["Survival", "Relapse"]), ("AVALU", ["DAYS", "MONTHS"]), ("ANL01FL", ["Y", ""])],
)
def test_adam_rows_are_not_pooled(name, values):
    data = {"USUBJID": list("aabb"), "AVAL": [1, 2, 3, 4], name: values * 2}
    with pytest.raises(OutliveError, match=f"{name}.* must not be pooled"):
        prepare("Surv(AVAL)", data)
    assert prepare("Surv(AVAL)", data, where=f"{name}={values[0]}").n == 2


def test_a_flag_that_only_picks_subjects_needs_no_filter():
    assert prepare("Surv(AVAL)", {"USUBJID": list("ab"), "AVAL": [1, 2], "ANL01FL": ["Y", ""]}).n == 2


@pytest.mark.parametrize("where", ["arm=A,age>1", "arm=A & age > 1", 'arm="A" AND age=2', "site=R&D, Leeds"])
def test_tests_listed_in_one_filter(where):
    data = {"t": [1, 2, 3], "arm": list("AAB"), "age": [1, 2, 2], "site": ["X", "R&D, Leeds", "X"]}
    assert prepare("Surv(t)", data, where=where).positions.tolist() == [1]


ADTTE = "Surv(AVAL, censored(CNSR))"


@pytest.mark.parametrize("name", ["DTYPE", "EVAL", "AVISIT", "SRCSEQ"])
@pytest.mark.parametrize("options", [{}, {"id": "USUBJID"}, {"cluster": "CNSR"}, {"where": "AVAL > 0"}])
def test_a_repeated_subject_is_refused(name, options):
    data = read(FILES / "adtte_repeated.csv").rename(columns={"DTYPE": name})
    with pytest.raises(OutliveError, match=f"repeated in rows 2, 3, .* differ in .*{name}"):
        prepare(ADTTE, data, **options)
    assert prepare(ADTTE, data, where=f"is.na({name})").n == 100


def test_copied_rows_are_refused_unless_they_are_named_as_a_cluster():
    data = read(FILES / "adtte_unit.csv")
    doubled = pd.concat([data, data[:1]], ignore_index=True)
    with pytest.raises(OutliveError, match=r"rows 1 and 101 .* the same in every column"):
        prepare(ADTTE, doubled)
    assert len(prepare(ADTTE, doubled, cluster="USUBJID")) == 101


def test_a_subject_may_be_in_several_groups_or_follow_on():
    data = {"USUBJID": list("aabb"), "AVAL": [1, 2, 3, 4], "EVAL": ["IRC", "INV"] * 2, "from": [0, 1, 0, 3]}
    assert [group.n for group in prepare_groups("Surv(AVAL)", data, "EVAL").groups] == [2, 2]
    assert len(prepare("Surv(AVAL) ~ EVAL", data)) == len(prepare("Surv(from, AVAL, 1)", data)) == 4
    with pytest.raises(OutliveError, match="repeated in rows 3 and 4"):
        prepare("Surv(from, AVAL, 1)", data | {"from": [0, 1, 0, 2]})


@pytest.mark.parametrize("where", ["PARAMCD != DOR", 'PARAMCD %in% c("OS", "PFS")'])
def test_a_filter_must_leave_one_endpoint(where):
    with pytest.raises(OutliveError, match=r"several endpoints \(OS and PFS\)"):
        prepare("Surv(AVAL)", ADAM, where=where)


def test_avalu_gives_the_unit():
    data = read(FILES / "adtte_unit.csv")
    assert prepare(ADTTE, data).time_unit == prepare(ADTTE, data, time_unit="d").time_unit == "days"
    assert prepare(ADTTE, data, output_unit="weeks").outcome.lower[0] == pytest.approx(319 / 7)
    assert prepare("Surv(AVAL / 7)", data, time_unit="weeks").time_unit == "weeks"
    assert prepare(ADTTE, data.assign(AVALU=["DAYS", "Day(s)"] * 50)).time_unit == "days"
    assert prepare(ADTTE, data.assign(AVALU="CYCLES")).time_unit is None
    for unit in ("DAYS", "CYCLES"):
        with pytest.raises(OutliveError, match=f"AVAL is in {unit.lower()}, but time_unit is 'months'"):
            prepare(ADTTE, data.assign(AVALU=unit), time_unit="months")
