"""The few sentences that a report opens with."""

from collections.abc import Callable, Iterator, Sequence
from math import isnan

from outlive.errors import listing
from outlive.output.report.cells import counted, figures, p_words, when
from outlive.output.report.context import Context, Curves
from outlive.output.report.document import Block, Paragraph, Points
from outlive.selection.findings import LEVEL, MOSTLY_BEYOND, Finding, by_group, rejection_note
from outlive.selection.ranking import Ranking
from outlive.selection.stakes import Extremes, gains, restricted_means
from outlive.selection.study import APPROXIMATE, is_approximate
from outlive.selection.verdict import CAUTION, WEAK_LEAD, dissent, rivals

_MOST_IN_FULL = 4
_FEW_EVENTS = 30
_TROUBLES: dict[str, Callable[[Finding], bool]] = {
    "is rejected by the test of fit": lambda each: each.rejected,
    "says that some never have the event": lambda each: each.plateau,
    "has an infinite mean": lambda each: each.infinite_mean and not each.plateau,
    "puts most of mean survival beyond the data": lambda e: (
        e.beyond_data > MOSTLY_BEYOND and not e.infinite_mean
    ),
    "has a hazard that falls below the general population's": lambda each: each.below_population,
    "makes arms cross": lambda each: each.arms_cross,
}


def summary(context: Context) -> Iterator[Block]:
    """That every candidate is rejected, if so; then the support, the lead, the stakes and the doubts."""
    findings = () if isinstance(context.found, str) else context.found.check.findings
    ranked = [ranking for ranking in context.study.rankings if ranking.ranked]
    if rejection := rejection_note(findings):
        yield Paragraph(rejection, "warning")
    if not ranked:
        yield Paragraph("No model has a regular maximum, so none is ranked or supported.", "warning")
    leaders = [group[0] for group in by_group(findings) if group[0].candidate.ranked]
    parts = {
        "What the data support.": _support(context, ranked, findings),
        "How firm the lead is.": _lead(context, ranked, leaders),
        "How much the choice matters.": ()
        if isinstance(context.found, str)
        else _stakes(context, context.found),
        "What to distrust.": _doubts(context, leaders),
    }
    yield Points([(lead, text) for lead, sentences in parts.items() if (text := " ".join(sentences))])
    yield Paragraph(CAUTION, "note")


def _where(context: Context, rankings: Sequence[Ranking]) -> str:
    """Such as " in A and B", or nothing if there is only one group."""
    total = len(context.study.rankings)
    if total == 1:
        return ""
    if len(rankings) == total:
        return " in both groups" if total == 2 else " in every group"
    if len(rankings) > _MOST_IN_FULL:
        return f" in {len(rankings)} of the {total} groups"
    return f" in {listing(ranking.label for ranking in rankings)}"


def _gathered(context: Context, words: dict[Ranking, str]) -> list[str]:
    """Each distinct phrase once, with the groups that it is true of."""
    groups: dict[str, list[Ranking]] = {}
    for ranking, phrase in words.items():
        groups.setdefault(phrase, []).append(ranking)
    return [phrase + _where(context, own) for phrase, own in groups.items() if phrase]


def _joined(word: str, phrases: Sequence[str]) -> str:
    """Such as "over A in X, and over B in Y"."""
    *first, last = (f"{word} {phrase}".strip() for phrase in phrases)
    return f"{', '.join(first)}, and {last}" if first else last


def _support(context: Context, ranked: Sequence[Ranking], findings: Sequence[Finding]) -> Iterator[str]:
    if not ranked:
        return
    firsts = _gathered(context, {ranking: context.names([ranking.best.model]) for ranking in ranked})
    yield f"The lowest {ranked[0].criterion.upper()} is that {_joined('of', firsts)}."
    tested = [group for group in by_group(findings) if any(not isnan(each.p_value) for each in group)]
    if not tested:
        yield "No test of fit was made, so none is shown to be adequate."
    elif context.curves.check.resamples < 1 / LEVEL - 1:
        yield f"With only {context.curves.check.resamples} resamples, the test of fit can reject no model."
    elif not any(each.rejected for each in findings):
        yield "The test of fit rejects no candidate."
    elif len(tested) > _MOST_IN_FULL:
        failing = [group[0].ranking for group in tested if group[0].rejected]
        where = _where(context, failing) if failing else " in no group"
        yield f"The test of fit rejects the leading model{where}."
    elif kept := _gathered(context, {group[0].ranking: _kept(context, group) for group in tested}):
        yield f"Not rejected by the test of fit: {'; '.join(kept)}."
    else:
        yield "The test of fit supports none."


def _kept(context: Context, group: Sequence[Finding]) -> str:
    kept = [each.model for each in group if each.p_value > LEVEL]
    rejected = [each.model for each in group if each.rejected]
    if not rejected:
        return "every model tested"
    shorter = len(rejected) < len(kept) and len(rejected) + len(kept) == len(group)
    return f"all but {context.names(rejected, 5)}" if shorter else context.names(kept, 5)


def _lead(context: Context, ranked: Sequence[Ranking], leaders: Sequence[Finding]) -> Iterator[str]:
    contested = [ranking for ranking in ranked if len(ranking.ranked) > 1]
    if ranked and not contested:
        yield "Only one model is ranked, so there is no contest."
    weak = [ranking for ranking in contested if rivals(ranking)]
    if clear := {r: list(r.deltas().values())[1] for r in contested if r not in weak}:
        points = _span(list(clear.values()), "{:,.1f}".format)
        yield f"The leading model is {points} points ahead{_where(context, list(clear))}."
    if len(weak) > _MOST_IN_FULL:
        yield f"The lead is weak, under {WEAK_LEAD:g} points,{_where(context, weak)}."
    elif close := _gathered(context, {ranking: _some(context, rivals(ranking)) for ranking in weak}):
        yield f"The lead is weak, under {WEAK_LEAD:g} points, {_joined('over', close)}."
    splits = {ranking: split[1] for ranking in contested if (split := dissent(ranking, "aic", "bic"))}
    if splits:
        others = _gathered(context, {ranking: context.names([model]) for ranking, model in splits.items()})
        yield f"AIC and BIC disagree: BIC prefers {_joined('', others)}."
    if shares := [
        each.win_share for each in leaders if each.ranking in contested and not isnan(each.win_share)
    ]:
        share = _span(shares, "{:.0%}".format)
        yield f"The leading model has the lowest AIC in {share} of bootstrap resamples."


def _some(context: Context, models: Sequence[str]) -> str:
    return context.names(models) if len(models) <= 2 else f"{len(models)} other models"


def _span(values: Sequence[float], written: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys([written(min(values)), written(max(values))]))


def _stakes(context: Context, curves: Curves) -> Iterator[str]:
    scene = curves.scene
    means = {arm: restricted_means(scene.overlays(arm), curves.check.horizon) for arm in scene.arms}
    ranges = {arm: Extremes.of(own) for arm, own in means.items() if len(own) > 1}
    if not ranges:
        return
    unit = f" {scene.unit}" if scene.unit else ""

    def between(ends: Extremes) -> str:
        low, high = (context.names([model]) for model in (ends.lowest, ends.highest))
        return f"from {figures(ends.least)}{unit} under {low} to {figures(ends.most)} under {high}"

    kind = "relative survival" if scene.overlays(next(iter(ranges)))[0].curve.relative else "survival"
    widest = max(ranges, key=lambda arm: ranges[arm].most - ranges[arm].least)
    where = f" in {widest.label}, the arm where it varies most," if len(scene.arms) > 1 else ""
    yield f"Mean {kind} restricted to {curves.horizon}{where} runs {between(ranges[widest])}."
    close = [widest.ranking.best.model, *rivals(widest.ranking)]
    if 1 < len(values := [means[widest][m] for m in close if m in means[widest]]) < len(means[widest]):
        yield f"Among models within {WEAK_LEAD:g} points of the lead it is {_span(values, figures)}{unit}."
    pairs = [(arm, arms[0]) for arms in curves.rivals[1] for arm in arms[1:]]
    for arm, reference in pairs if len(pairs) < _MOST_IN_FULL else ():
        if len(own := gains(means[arm], means[reference])) > 1:
            ends = Extremes.of(own)
            turn = ", so the choice decides which arm is ahead" * (ends.least < 0 < ends.most)
            yield f"The gain of {arm.label} over {reference.label} runs {between(ends)}{turn}."


def _leaders_troubles(context: Context, leaders: Sequence[Finding]) -> Iterator[str]:
    places: dict[str, list[str]] = {}
    for words, holds in _TROUBLES.items():
        if found := [each.ranking for each in leaders if holds(each)]:
            places.setdefault(_where(context, found), []).append(words)
    for index, (place, troubles) in enumerate(places.items()):
        subject = "it" if index else "the leading model"
        opening = f"{place.strip()}, {subject}" if place else subject
        yield f"{opening[0].upper()}{opening[1:]} {listing(troubles)}."


def _doubts(context: Context, leaders: Sequence[Finding]) -> Iterator[str]:
    yield from _leaders_troubles(context, leaders)
    rankings = context.study.rankings
    if not isinstance(context.found, str):
        tests = [each.test.p_value for each in context.found.proportionality if not isinstance(each, str)]
        if tests and min(tests) <= LEVEL:
            some = " between some arms" * (len(tests) > 1)
            yield f"Proportional hazards are rejected{some} ({p_words(min(tests))})."
    if few := [r for r in rankings if r.sample and r.events is not None and r.events < _FEW_EVENTS]:
        yield f"With fewer than {_FEW_EVENTS} events{_where(context, few)}, shapes are hard to tell apart."
    if unranked := [each for r in rankings if not r.reason for each in r.candidates if not each.ranked]:
        names = context.names((each.model for each in unranked), 4)
        yield f"{counted(len(unranked), 'fit')} failed or ended on a boundary, and so had no rank: {names}."
    if failed := [ranking for ranking in rankings if ranking.reason]:
        yield f"No model could be fitted{_where(context, failed)}."
    if any(is_approximate(ranking.sample) for ranking in rankings):
        yield APPROXIMATE
    if not isinstance(context.found, str):
        scene = context.found.scene
        yield f"Everything after {when(scene.follow_up, scene.unit)} is extrapolation."
