"""What a comparison shows, in a few sentences, and what each of its models makes of the gain."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import isnan

from outlive.appraisal.choices import AVERAGE
from outlive.appraisal.description import quantity_words
from outlive.appraisal.scenario import Scenario
from outlive.checks.check import LEVEL, MOSTLY_BEYOND, Finding, by_group, rejection_note
from outlive.output.report.context import Context, Curves
from outlive.output.report.document import (
    Block,
    BulletList,
    ReportTable,
    Row,
    TableCell,
    figures,
    fixed,
    p_words,
    total_cell,
)
from outlive.selection.arms import label_listing
from outlive.selection.grouped import APPROXIMATE
from outlive.selection.ranking import WEAK_LEAD, Ranking, criteria_disagree, rivals

_MOST_IN_FULL, _MOST_NAMED = 4, 3
_FEW_EVENTS = 30
_MOST_COLUMNS = 6
_TROUBLES: dict[str, Callable[[Finding], bool]] = {
    "some subjects never have the event": lambda each: each.plateau,
    "the unrestricted mean is infinite": lambda each: each.infinite_mean and not each.plateau,
    "most of the unrestricted mean lies beyond the data": lambda each: (
        each.beyond_data > MOSTLY_BEYOND and not each.infinite_mean
    ),
    "the hazard falls below the general population's": lambda each: each.below_population,
}


def alarms(context: Context) -> Iterator[str]:
    """What must come before any result: that every candidate is rejected, or that none is ranked."""
    if not isinstance(context.found, str) and (rejection := rejection_note(context.found.check.findings)):
        yield rejection
    if not any(ranking.ranked for ranking in context.study.rankings):
        yield "Each model failed or has only a degenerate limit, so none is ranked or supported."


def overview(context: Context, by_model: Mapping[str, Scenario]) -> Iterator[Block]:
    """The support, the lead and the doubts, and then the results of the base case under each model."""
    findings = () if isinstance(context.found, str) else context.found.check.findings
    ranked = [ranking for ranking in context.study.rankings if ranking.ranked]
    leaders = [group[0] for group in by_group(findings) if group[0].candidate.ranked]
    listed = {model: by_model[model] for model in context.keys if model in by_model}
    parts = {
        "What the data support.": _support(context, ranked, findings),
        "How firm the lead is.": _lead(context, ranked, leaders),
        "How much the choice matters.": _ranges(context, listed) if len(listed) > 1 else (),
        "What to distrust.": _doubts(context, leaders),
    }
    yield BulletList([(lead, text) for lead, sentences in parts.items() if (text := " ".join(sentences))])
    if len(listed) > 1:
        yield from _gains(
            context, {**listed, **{name: own for name, own in by_model.items() if name == AVERAGE}}
        )


def _gains(context: Context, scenarios: Mapping[str, Scenario]) -> Iterator[ReportTable]:
    """Each arm's result and gain under each model, a few columns to a table."""
    first = next(iter(scenarios.values()))
    quantity, what = first.headline, quantity_words(first, first.headline, True)
    columns = [
        (place, kind)
        for place, arm in enumerate(first.arms)
        for kind in (False, True)[: 1 + bool(arm.comparator)]
    ]
    for start in range(0, len(columns), _MOST_COLUMNS):
        own, rows = columns[start : start + _MOST_COLUMNS], []
        for model, each in scenarios.items():
            cells = [
                total_cell((each.gain if kind else each.value)(each.arms[j], quantity, True))
                for j, kind in own
            ]
            rows.append(
                context.row(model, cells)
                if model in context.keys
                else Row([TableCell("Model average"), *cells], fixed=True)
            )
        arms = [(first.arms[j], kind) for j, kind in own]
        headings = [f"Gain of {arm.name} over {arm.comparator}" if kind else arm.name for arm, kind in arms]
        note = (
            "The base case, with the same model in every arm. Each interval is true to its own model alone."
        )
        yield ReportTable(
            context.caption(f"The {what} and gains under each model, with 95% limits"),
            ["Model", *headings],
            rows,
            note,
        )


def _where(context: Context, rankings: Sequence[Ranking]) -> str:
    """Such as " in A and B", or nothing if there is only one group."""
    total = len(context.study.rankings)
    if total == 1:
        return ""
    if len(rankings) == total:
        return f" in both {context.noun}s" if total == 2 else f" in every {context.noun}"
    if len(rankings) > _MOST_IN_FULL:
        return f" in {len(rankings)} of the {total} {context.noun}s"
    return f" in {label_listing(ranking.label for ranking in rankings)}"


def _gathered(context: Context, words: dict[Ranking, str]) -> list[str]:
    """Each distinct phrase once, with the groups that it is true of."""
    groups: dict[str, list[Ranking]] = {}
    for ranking, phrase in words.items():
        groups.setdefault(phrase, []).append(ranking)
    return [phrase + _where(context, own) for phrase, own in groups.items() if phrase]


def _joined(word: str, phrases: Sequence[str]) -> str:
    """Such as "over A in X, and over B in Y", with semicolons if the phrases hold lists."""
    *first, last = (f"{word} {phrase}".strip() for phrase in phrases)
    stop = ";" if any(", " in phrase for phrase in phrases) else ","
    return f"{f'{stop} '.join(first)}{stop} and {last}" if first else last


def _support(context: Context, ranked: Sequence[Ranking], findings: Sequence[Finding]) -> Iterator[str]:
    if not ranked:
        return
    firsts = _gathered(context, {ranking: context.names([ranking.best.model]) for ranking in ranked})
    yield f"The lowest {ranked[0].criterion.upper()} belongs {_joined('to', firsts)}."
    tested = [group for group in by_group(findings) if any(not isnan(each.p_value) for each in group)]
    if not tested:
        yield "No test of fit was made."
    elif context.curves.check.resamples < 1 / LEVEL - 1:
        yield f"With only {context.curves.check.resamples} resamples, the test of fit can reject no model."
    elif not any(each.rejected for each in findings):
        yield "The test of fit rejects no candidate."
    elif len(tested) > _MOST_IN_FULL:
        failing = [group[0].ranking for group in tested if group[0].rejected]
        where = _where(context, failing) if failing else f" in no {context.noun}"
        yield f"The test of fit rejects the leading model{where}."
    else:
        rejected = _gathered(context, {group[0].ranking: _rejected(context, group) for group in tested})
        yield f"The test of fit rejects {_joined('', rejected)}."


def _rejected(context: Context, group: Sequence[Finding]) -> str:
    kept = [each.model for each in group if each.p_value > LEVEL]
    rejected = [each.model for each in group if each.rejected]
    tested = " tested" if len(kept) + len(rejected) < len(group) else ""
    if not (kept and rejected):
        return f"every model{tested}" if rejected else "no model"
    if min(len(kept), len(rejected)) > _MOST_NAMED:
        return f"{len(rejected)} of the {len(kept) + len(rejected)} models{tested}"
    if len(rejected) <= len(kept):
        return context.names(rejected)
    return f"every model{tested} but {context.names(kept)}"


def _lead(context: Context, ranked: Sequence[Ranking], leaders: Sequence[Finding]) -> Iterator[str]:
    contested = [ranking for ranking in ranked if len(ranking.ranked) > 1]
    if ranked and not contested:
        yield "Only one model is ranked, so there is no contest."
    weak = [ranking for ranking in contested if rivals(ranking)]
    if clear := {r: list(r.deltas().values())[1] for r in contested if r not in weak}:
        points = _span(list(clear.values()), "{:,.1f}".format)
        yield f"The leading model is {points} points ahead of the next{_where(context, list(clear))}."
    if len(weak) > _MOST_IN_FULL:
        yield f"The lead is weak (under {WEAK_LEAD:g} points){_where(context, weak)}."
    elif close := _gathered(context, {ranking: _some(context, rivals(ranking)) for ranking in weak}):
        yield f"The lead is weak (under {WEAK_LEAD:g} points) {_joined('over', close)}."
    splits = {
        ranking: split[1] for ranking in contested if (split := criteria_disagree(ranking, "aic", "bic"))
    }
    if splits:
        others = _gathered(context, {ranking: context.names([model]) for ranking, model in splits.items()})
        yield f"AIC and BIC disagree: BIC prefers {_joined('', others)}."
    if shares := [
        each.win_share for each in leaders if each.ranking in contested and not isnan(each.win_share)
    ]:
        share = _span(shares, "{:.0%}".format)
        varies = f", depending on the {context.noun}" if " to " in share else ""
        yield f"The leader comes first by AIC in {share} of bootstrap resamples{varies}."


def _some(context: Context, models: Sequence[str]) -> str:
    return context.names(models) if len(models) <= _MOST_NAMED else f"{len(models)} other models"


def _span(values: Sequence[float], written: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys([written(min(values)), written(max(values))]))


def _about(times: Sequence[float], unit: str | None) -> str:
    """Such as "8.8 to 9.1 years"."""
    span = _span(times, partial(figures, digits=2))
    return f"{span} {unit}" if unit else f"time {span}"


def _ranges(context: Context, scenarios: Mapping[str, Scenario]) -> Iterator[str]:
    first = next(iter(scenarios.values()))
    quantity, places = first.headline, range(len(first.arms))
    values = [
        {model: each.value(each.arms[j], quantity, True).estimate for model, each in scenarios.items()}
        for j in places
    ]
    widest = max(places, key=lambda j: max(values[j].values()) - min(values[j].values()))
    where = f" most in {first.arms[widest].name}," if len(first.arms) > 1 else ""
    what = quantity_words(first, quantity, True)
    yield f"Over the ranked models, the estimate of {what} varies{where} {_range(context, values[widest])}."
    compared = [(j, arm) for j, arm in enumerate(first.arms) if arm.comparator]
    for j, arm in compared if len(compared) < _MOST_IN_FULL else ():
        gains = {model: each.gain(each.arms[j], quantity, True).estimate for model, each in scenarios.items()}
        yield f"The estimated gain of {arm.name} over {arm.comparator} varies {_range(context, gains)}."
    yield "These are ranges over models, and not intervals: they leave out the uncertainty of each."


def _range(context: Context, values: Mapping[str, float]) -> str:
    lowest, highest = (pick(values, key=values.__getitem__) for pick in (min, max))
    low, high = (f"{fixed(values[model], 2)} under {context.names([model])}" for model in (lowest, highest))
    return f"from {low} to {high}"


def _leaders_troubles(context: Context, leaders: Sequence[Finding]) -> Iterator[str]:
    if rejected := [each.ranking for each in leaders if each.rejected]:
        yield f"The leading model fails the test of fit{_where(context, rejected)}."
    troubles = [
        words + _where(context, found)
        for words, holds in _TROUBLES.items()
        if (found := [each.ranking for each in leaders if holds(each)])
    ]
    if troubles:
        floored = ", before the floor" if context.curves.check.population else ""
        yield f"Under the leading model{floored}, {_joined('', troubles)}."
    if crossing := [each for each in leaders if each.arms_cross]:
        unit = context.curves.scene.unit
        pairs = dict.fromkeys(
            f"{each.crossing_arms} cross at {_about([each.arms_cross_at], unit)} under {context.names([each.model])}"
            for each in crossing
        )
        yield f"The curves {_joined('of', list(pairs)[:_MOST_NAMED])}."


def _doubts(context: Context, leaders: Sequence[Finding]) -> Iterator[str]:
    yield from _leaders_troubles(context, leaders)
    rankings = context.study.rankings
    if few := [r for r in rankings if r.sample and r.events is not None and r.events < _FEW_EVENTS]:
        yield f"With fewer than {_FEW_EVENTS} events{_where(context, few)}, models are hard to tell apart."
    for status, words in (
        ("boundary", "Only a degenerate limit was found for"),
        ("failed", "Fitting failed for"),
    ):
        unranked = {
            r: context.names(
                (each.model for each in r.candidates if each.status == status and not each.ranked),
                _MOST_NAMED,
            )
            for r in rankings
            if not r.reason
        }
        if places := _gathered(context, unranked):
            yield f"{words} {_joined('', places) if len(places) <= _MOST_IN_FULL else 'several models'}."
    if failed := [ranking for ranking in rankings if ranking.reason]:
        yield f"No model could be fitted{_where(context, failed)}."
    if any(ranking.robust for ranking in rankings):
        yield APPROXIMATE
    if not isinstance(context.found, str):
        yield from _limits_of_the_data(context.found)


def _limits_of_the_data(curves: Curves) -> Iterator[str]:
    scene = curves.scene
    tests = [each.test.p_value for each in curves.proportionality if not isinstance(each, str)]
    if tests and min(tests) <= LEVEL:
        some = "some" if len(tests) > 1 else "the"
        yield f"A constant hazard ratio between {some} arms is rejected ({p_words(min(tests))})."
    if emptied := [arm.label for arm in scene.arms if arm.emptied]:
        where = f" in {label_listing(emptied)}" if len(scene.arms) > 1 else ""
        yield f"The observed curve falls to 0{where} before everyone has entered, and is no guide after that."
    ends = [arm.empirical.end for arm in scene.arms]
    if min(ends) < curves.check.horizon:
        at = _about(ends, scene.unit)
        yield f"The data end at {at}{', depending on the arm' if ' to ' in at else ''}; the rest is extrapolation."
