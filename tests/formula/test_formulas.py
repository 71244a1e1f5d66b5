import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import reference

from outlive import OutliveError, dataset
from outlive.data.prepare import prepare
from outlive.formula.design import Design
from outlive.formula.parse import parse, quote

R = reference("designs.json")
FRAME = pd.DataFrame(R["data"]).assign(time=np.arange(1.0, 37))


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["side"])
def test_design_matches_r_and_survives_encoding(case):
    sample = pickle.loads(pickle.dumps(prepare(f"Surv(time) ~ {case['side']}", FRAME)))
    assert list(sample.design.names) == case["names"]
    np.testing.assert_allclose(sample.design.columns, case["columns"], rtol=1e-10)
    np.testing.assert_array_equal(sample.encode(FRAME[5:6]).design.columns, sample.design.columns[:, 5:6])
    own = sample.take(np.array([7, 7, 2])).own_profiles()
    np.testing.assert_array_equal(sample.encode(own.frame).design.columns, own.design.columns)
    assert len(sample.default_profiles) == len(sample.groups().names)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.to_dict("list"),
        lambda frame: {name: column.to_numpy() for name, column in frame.items()},
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.rename(columns=lambda name: f" {name.upper()}").set_axis([7] * 36),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: pl.from_pandas(frame).with_columns(pl.col("a").cast(pl.Categorical)),
        lambda frame: pl.from_pandas(frame).to_arrow(),
    ],
)
def test_every_kind_of_table_gives_the_same_sample(convert):
    formula = "Surv(time, flag) ~ a * x + factor(k) + ecog.ps"
    expected, sample = prepare(formula, FRAME), prepare(formula, convert(FRAME))
    assert sample.design.names == expected.design.names
    np.testing.assert_array_equal(sample.design.columns, expected.design.columns)
    np.testing.assert_array_equal(sample.outcome.upper, expected.outcome.upper)


def test_declared_order_and_reference():
    order = ["mid", "unused", "low", "High"]
    enum = pl.from_pandas(FRAME).with_columns(pl.col("a").cast(pl.Enum(order)))
    for data in (FRAME.assign(a=pd.Categorical(FRAME.a, order)), enum):
        assert prepare("Surv(time) ~ a", data).design.names == ("alow", "aHigh")
    sample = prepare("Surv(time) ~ a + factor(k)", FRAME, reference={"A": "LOW", "k": "10"})
    assert sample.design.names == ("aHigh", "amid", "factor(k)2")
    assert sample.groups().names[0] == "a=low, k=10"


def test_labels_in_another_case_are_one_level_but_genotypes_are_not():
    sample = prepare(
        "Surv(time) ~ g", {"time": range(1, 7), "g": ["Obs", "obs ", "Obs", "Lev", "Lev", "LEV"]}
    )
    assert sample.design.names == ("gObs",)
    assert "letter cases" in sample.notes[0]
    assert (
        len(prepare("Surv(time) ~ g", {"time": range(1, 7), "g": ["AA", "Aa", "aa"] * 2}).design.names) == 2
    )


def test_specials_dot_and_ancillary():
    formula = "Surv(time) ~ x + strata(b, k) + cluster(a) + offset(log(x)) + offset(z)"
    sample = prepare(formula, FRAME, ancillary={"shape": "~ a", "Q": "z"}, id="k")
    assert sample.design.names == ("x",)
    assert sample.strata.names == ("b=x_1, k=2", "b=x_1, k=10", "b=X2, k=2", "b=X2, k=10")
    assert (sample.cluster[:4].tolist(), sample.n) == ([1, 0, 2, 1], 2)
    np.testing.assert_allclose(sample.design.offset, np.log(FRAME.x) + FRAME.z)
    profiles = sample.encode({"x": 1, "z": [2, 3], "a": "mid", "b": "x2", "k": 2})
    assert (profiles.strata.codes.tolist(), profiles.design.offset.tolist()) == ([2, 2], [2, 3])
    assert profiles.take(np.array([1])).ancillary["shape"].columns.tolist() == [[0], [1]]
    assert prepare("Surv(futime, fustat) ~ . - rx", dataset("ovarian")).design.names == (
        "age",
        "resid.ds",
        "ecog.ps",
    )


@pytest.mark.parametrize(
    ("side", "words"),
    [
        ("__import__('os')", "not a term"),
        ("I(__import__(x))", "Unknown function '__import__'"),
        ("I(x.__class__)", "Unknown column"),
        ("x[0]", "out of place"),
        ("lg(x)", "Did you mean 'log'"),
        ("ecog", "Did you mean 'ecog.ps'"),
        ("my var", "backticks"),
        ("x +", "ends too soon"),
        ("x - 1", "intercept"),
        ("0 + x", "intercept"),
        ("x^2", r"I\(x\^2\)"),
        ("x/10", r"I\(x/10\)"),
        ("x - z", r"I\(x - z\)"),
        ("z + x > 5", "one comparison"),
        ("(1 | a)", "not a term"),
        ("x * strata(a)", "interaction"),
        ("log(z)", "not a number in rows"),
        ("log(ecog.ps)", "not a finite number"),
        ("I(x * 1e200)", "too large"),
        ("x + z + k + I(x + 2 * k)", r"x, k and I\(x \+ 2 \* k\) are collinear"),
        ("z + I(0 * x + 0.1)", "constant"),
        ("I(x > 0)", "constant"),
        ("factor(time)", "identifier"),
        ("factor(a, levels = c('low', 'mid'))", "leaves out 'High'"),
        ("relevel(a, 'none')", "Unknown value of a"),
        ("I(a == 'hihg')", "Did you mean 'High'"),
        ("I(x == 'high')", "is text"),
        ("x + " * 3000 + "x", "too long"),
        ("(" * 500 + "x" + ")" * 500, "nested"),
        ("I(x" + " - x" * 500 + ")", "nested"),
        ("*".join(f"v{i}" for i in range(60)), "too many terms"),
        (":".join(f"factor(ecog.ps + {i})" for i in range(30)), "columns"),
    ],
    ids=lambda value: value[:25],
)
def test_bad_right_hand_sides_are_refused(side, words):
    with pytest.raises(OutliveError, match=words):
        prepare(f"Surv(time) ~ {side}", FRAME)


PIECES = "x a z flag ( ) ( ) + - * : ^ / %in% , = == > & ! ~ . 1 2 'low' `"
PIECES += " I( log( c( factor( strata( pmin( ifelse("


@given(st.lists(st.lists(st.sampled_from(PIECES.split()), max_size=7), min_size=40, max_size=40))
def test_any_formula_gives_a_sample_or_a_refusal(sides):
    for side in sides:
        try:
            sample = prepare(f"Surv(time) ~ {' '.join(side)}", FRAME)
        except OutliveError:
            continue
        assert np.isfinite(sample.design.columns).all()


@given(st.text() | st.sampled_from(["TRUE", ".", "a`b\\", "1st", "Inf"]))
def test_any_name_can_be_quoted(name):
    assert parse(quote(name)).column == name


def test_moments_keep_their_digits_far_from_the_origin():
    steps = np.arange(20_000.0)
    design = Design(("stamp", "x"), np.array([1.7e12 + steps, np.sin(steps)]))
    np.testing.assert_allclose(design.covariance, np.cov([steps, np.sin(steps)], bias=True), rtol=1e-10)
    np.testing.assert_allclose(design.means, design.columns.mean(axis=1), rtol=1e-14, atol=1e-15)


def test_the_sample_does_not_share_the_users_memory():
    data = {name: np.array([1.0, 2, 4, 7]) for name in ("time", "x", "w")} | {"z": np.array([3.0, 1, 2, 9])}
    sample = prepare("Surv(time) ~ x + log(z) + offset(x)", data, weights="w", background="w")
    before = pickle.dumps(sample)
    for values in data.values():
        values[:] = 0
    assert pickle.dumps(sample) == before


def test_unknown_data_set():
    with pytest.raises(OutliveError, match="Did you mean 'ovarian'"):
        dataset("ovary")
