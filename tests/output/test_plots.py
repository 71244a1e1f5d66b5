"""A comparison's plots show the right numbers, and keep each model's look."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure

import outlive as ol
from outlive.output.plots.style import model_lines, model_style, model_styles

BC, COLON = ol.dataset("bc"), ol.dataset("colon")
FIVE = ["exponential", "weibull", "gompertz", "lognormal", "loglogistic"]
PUBLISHED = {"exponential": (-302, 1), "weibull": (-286, 2), "lognormal": (-283, 2)}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def single():
    return ol.compare("Surv(recyrs, censrec)", BC, FIVE)


@pytest.fixture(scope="module")
def grouped():
    return ol.compare("Surv(recyrs, censrec) ~ group", BC, FIVE)


def axes():
    return Figure().add_subplot()


def lines(ax, label):
    return [line for line in ax.lines if line.get_label() == label]


def bars(ax):
    names = [label.get_text() for label in ax.get_yticklabels()]
    return dict(zip(names, (each[0].get_width() for each in ax.containers), strict=True))


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_relative_criteria_match_the_reference(grouped):
    shown = bars(grouped.plot_criteria("aic", scale="relative"))
    assert [shown[model] for model in FIVE] == pytest.approx([4.95, 2.66, 4.36, 0, 1.04], abs=0.005)


def test_published_values_are_plotted_best_first():
    published = ol.rank_logliks(PUBLISHED, n=120)
    assert list(bars(published.plot_criteria()).items()) == [
        ("lognormal", 0),
        ("weibull", 6),
        ("exponential", 36),
    ]
    assert texts(published.plot_criteria("BIC", "absolute")) == ["575.6", "581.6", "608.8"]


def test_an_unranked_model_has_words_instead_of_a_bar():
    ax = ol.compare("Surv(futime, fustat)", ol.dataset("ovarian"), ["weibull", "genf"]).plot_criteria()
    assert len(ax.containers) == 1
    assert "not ranked: boundary" in texts(ax)


def test_posterior_criteria_can_be_plotted():
    models = ol.compare("Surv(recyrs, censrec)", BC, ["exponential", "weibull"], method="bayes")
    table = models.table.set_index("model")
    for name, column in [(None, "delta_dic"), ("waic", "delta_waic"), ("loo", "delta_looic")]:
        assert bars(models.plot_criteria(name)) == pytest.approx(table[column].to_dict())


def test_the_overlay_draws_each_fit_with_numbers_at_risk(single):
    ax = single.plot(horizon=20, models=["wei", "lognormal"])
    times, survival = lines(ax, "weibull")[0].get_data()
    assert survival == pytest.approx(single["weibull"].survival(times)["estimate"].to_numpy())
    assert times[-1] == ax.get_xlim()[1] == 20
    assert not lines(ax, "gompertz")
    assert texts(ax)[:3] == ["Number at risk", "686", "123"]


def test_the_overlay_marks_few_at_risk_and_the_end_of_the_data(single):
    ax, times = single.plot(horizon=20), np.sort(BC["recyrs"])
    (few,) = ax.patches
    assert [few.get_x(), few.get_x() + few.get_width()] == pytest.approx(times[[-10, -1]], abs=0.01)
    assert any(list(line.get_xdata()) == [times[-1]] * 2 for line in ax.lines)


def test_arms_get_panels_or_share_the_given_axes(grouped):
    assert [ax.get_title() for ax in grouped.plot().axes] == ["Good", "Medium", "Poor"]
    ax = axes()
    assert grouped.plot(ax=ax) is ax
    assert len(lines(ax, "weibull")) == 3
    assert {"Good", "Medium", "Poor"} <= set(texts(ax))


def test_a_model_keeps_its_colour(grouped):
    drawn = [
        grouped.plot(models="lognormal", ax=axes()),
        grouped.plot_hazards(30, ax=axes()),
        grouped.plot_residuals(ax=axes()),
        grouped.plot_straight_lines("lnorm", axes()),
        grouped.plot_hazard_ratios(ax=axes()),
    ]
    assert {lines(ax, "lognormal")[0].get_color() for ax in drawn} == {model_style("lognormal")["color"]}


@given(st.sets(st.text(max_size=8), max_size=18))
def test_models_under_any_names_look_different(names):
    assert len({tuple(look.values()) for look in model_styles(sorted(names)).values()}) == len(names)


def test_lines_differ_without_their_colours():
    families = [*FIVE, "weibull_ph", "gamma", "gengamma", "genf"]
    names = [kind + name for kind in ("", "cure_", "nmcure_") for name in families] + list("abcdefghi")
    names += [f"spline_{scale}_{k}" for scale in ("hazard", "odds", "normal") for k in (1, 2, 3)]
    keys = model_lines({name: name for name in names}).values()
    assert len({(key.linestyle, key.mark) for key in keys}) == len(names)


def test_the_leader_is_thick_and_named(single):
    ax = single.plot()
    assert max(FIVE, key=lambda model: lines(ax, model)[0].get_linewidth()) == "lognormal"
    assert ax.get_legend().get_texts()[0].get_text() == "lognormal (lowest AIC)"


def test_many_models_are_cut_to_a_shortlist_unless_named():
    models = ol.compare("Surv(recyrs, censrec)", BC, "standard,splines")
    names, ax = models.table["model"].tolist(), models.plot()
    assert [name for name in names if lines(ax, name)[0].get_visible()] == names[:6]
    assert ax.get_legend().get_texts()[-1].get_text() == "10 more models not drawn"
    assert all(line.get_visible() for line in models.plot(models=names).lines)


def test_each_panel_names_its_own_endpoint():
    data = pd.concat([BC.assign(endpoint="OS"), BC.assign(endpoint="PFS", recyrs=BC["recyrs"] / 2)])
    figure = ol.compare("Surv(recyrs, censrec)", data, "exp", by="endpoint").plot()
    assert [ax.get_ylabel() for ax in figure.axes] == ["OS", "PFS"]


def test_censoring_is_marked_but_not_a_row_that_continues():
    data = {
        "id": [1, 1, 2, 3, 4],
        "entry": [0, 1, 0, 0, 0],
        "time": [1, 4, 2, 3, 5],
        "event": [0, 1, 1, 0, 0],
    }
    (marks,) = lines(ol.compare("Surv(entry, time, event)", data, "exp", id="id").plot(), "_censored")
    assert np.nanmean(marks.get_xydata().reshape(-1, 3, 2), axis=1) == pytest.approx(
        np.array([[3, 0.75], [5, 0.375]])
    )


def test_the_weibull_line_has_its_shape_as_slope(single):
    times, values = lines(single.plot_straight_lines("weibull"), "weibull")[0].get_data()
    assert np.diff(values) / np.diff(np.log(times)) == pytest.approx(
        single["weibull"].table["estimate"]["shape"]
    )
    assert len(single.plot_straight_lines().axes) == 5


def test_a_proportional_hazards_model_implies_a_level_ratio(grouped):
    poor = lines(grouped.plot_hazard_ratios(30).axes[1], "exponential")[0]
    assert poor.get_ydata() == pytest.approx(np.exp(1.5375232), rel=1e-5)


def test_a_group_named_like_a_control_is_the_reference():
    figure = ol.compare("Surv(time, event)", COLON, "exponential", by="arm").plot_schoenfeld()
    assert [ax.get_title() for ax in figure.axes] == ["Lev against Obs", "Lev_5FU against Obs"]


def test_schoenfeld_dots_are_the_same_under_counts():
    rows = BC.assign(n=1 + np.arange(len(BC)) % 3)

    def dots(data, **options):
        figure = ol.compare("Surv(recyrs, censrec) ~ group", data, "exp", **options).plot_schoenfeld()
        return next(line for line in figure.axes[0].lines if line.get_marker() == "o").get_xydata()

    counted = dots(rows, counts="n")
    assert len(counted) == 20
    assert counted == pytest.approx(dots(rows.loc[rows.index.repeat(rows["n"])]))


def test_no_residual_gives_away_a_covariate():
    data = ol.dataset("ovarian")
    models = ol.compare("Surv(futime, fustat) ~ age", data, "exponential")
    rate, effect = models.best.table["estimate"]
    own = np.sort((rate * np.exp(effect * data["age"]) * data["futime"])[data["fustat"] == 1])
    drawn = lines(models.plot_residuals(), "exponential")[0].get_xdata()
    assert drawn == pytest.approx([own[:6].mean(), own[6:].mean()])


def test_arms_can_be_told_apart_in_straight_line_plots(grouped):
    titles = [ax.get_title() for ax in grouped.plot_straight_lines("weibull").axes]
    assert titles == ["Weibull: Good", "Weibull: Medium", "Weibull: Poor"]
    together = lines(grouped.plot_straight_lines("weibull", axes()), "weibull")
    assert len({(line.get_marker(), line.get_markerfacecolor()) for line in together}) == 3


def test_the_population_is_drawn_in_the_unit_of_the_data():
    table = ol.LifeTable([0], [[0.02]], ("both",))
    models = ol.compare("Surv(time, event)", COLON, "exponential", time_unit="days")
    ax = models.plot_hazards(population=ol.Population(table, age=60))
    assert ax.lines[-1].get_ydata() == pytest.approx(0.02 / 365.25)


def test_intervals_get_turnbull():
    assert lines(ol.compare("Interval(lower, upper)", ol.dataset("bcdeter"), "weibull").plot(), "Turnbull")


def test_names_are_never_read_as_mathematics():
    data = BC.assign(group=BC["group"].astype(str).map({"Good": "$x^$", "Medium": "_b\x01", "Poor": "$$"}))
    models = ol.compare("Surv(recyrs, censrec)", data, "exponential", by="group")
    for drawn in (
        models.plot(),
        models.plot(ax=axes()),
        models.plot_criteria(ax=axes()),
        models.plot_quantiles(),
    ):
        drawn.figure.draw_without_rendering()
    legend = models.plot_log_cumhaz().get_legend()
    assert {text.get_text() for text in legend.get_texts()} == {r"\$x^\$", "\u200b_b ", r"\$\$"}


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m: m.plot(models="weibul"), "Did you mean 'weibull'"),
        (lambda m: m.plot(models=[]), "No models"),
        (lambda m: m.plot(horizon=-1), "horizon must be"),
        (lambda m: m.plot(population="UK"), "ol.Population"),
        (lambda m: m.plot_criteria("dic"), "needs a posterior"),
        (lambda m: m.plot_criteria(scale="log"), "Unknown scale"),
        (lambda m: m.plot_straight_lines("gamma"), "Unknown straight-line"),
        (lambda m: m.plot_straight_lines(ax=axes()), "one family"),
        (lambda m: m.plot_schoenfeld(), "no arms"),
        (lambda _: ol.rank_logliks(PUBLISHED, n=120).plot(), "without data"),
        (lambda _: ol.rank_logliks({"a": (9, 1)}, n=9).plot_criteria(scale="relative"), "not positive"),
    ],
)
def test_refusals(single, draw, message):
    with pytest.raises(ol.OutliveError, match=message):
        draw(single)
    assert not pyplot.get_fignums()


def test_too_many_groups_are_refused():
    data = pd.DataFrame({"time": np.arange(1, 50), "site": np.arange(49)})
    with pytest.raises(ol.OutliveError, match="at most 48 groups"):
        ol.compare("Surv(time)", data, "exponential", by="site").plot()
