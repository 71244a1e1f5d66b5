"""What is printed for a comparison."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from outlive.errors import listing
from outlive.output.fit_summary import CRITERION_NAMES, size_words
from outlive.output.summary import Summary, Table
from outlive.selection.ranking import Ranking
from outlive.selection.study import APPROXIMATE, GroupedRanking, is_approximate
from outlive.selection.verdict import CAUTION, WEAK_LEAD, criteria_disagree, rivals, verdict

MOST_IN_FULL = 12


def study_summary(study: GroupedRanking, *, full: bool = False) -> Summary:
    """Each group's table and verdict or, with many groups and unless `full`, a line for each."""
    samples = [ranking.sample for ranking in study.rankings if ranking.sample is not None]
    title = f"Comparison: {samples[0].formula}" if study.plan and samples else "Comparison"
    notes = [*[APPROXIMATE] * any(map(is_approximate, samples)), CAUTION]
    if not study.by:
        only = _ranking_summary(study.rankings[0])
        return Summary(title, [only.title, *study.notes], only.tables, [*only.notes, *notes])
    groups = f"{len(study.rankings):,} group{'s' * (len(study.rankings) != 1)} by {', '.join(study.by)}"
    facts = [f"{study.size}, in {groups}", *study.notes]
    if len(study.rankings) > MOST_IN_FULL and not full:
        return Summary(title, facts, _overview(study), [*_tally(study), *notes])
    sections = [_ranking_summary(ranking) for ranking in study.rankings]
    return Summary(title, facts, sections=[*sections, Summary("", notes=notes)])


def ranking_table(ranking: Ranking) -> Table:
    """The columns that a reader needs, best model first."""
    table = GroupedRanking((replace(ranking, key=()),)).table()
    posterior = ["dic", "p_dic", "delta_dic", "waic", "looic"] if ranking.criterion == "dic" else []
    classical = ["aic", "bic"] if posterior else ["aic", "delta_aic", "aicc", "bic", "delta_bic"]
    shown = table[
        [f"rank_{ranking.criterion}", "model", "k", "loglik", *posterior, *classical, "weight", "status"]
    ]
    names = {**CRITERION_NAMES, **{f"delta_{key}": f"d{name}" for key, name in CRITERION_NAMES.items()}}
    shown = shown.rename(columns={**names, f"rank_{ranking.criterion}": "rank"})
    return Table(shown, decimals={**dict.fromkeys(shown.columns, 2), "rank": 0, "k": 0, "weight": 3})


def model_notes(ranking: Ranking) -> list[str]:
    """Each distinct note once, after the models that it concerns."""
    models = defaultdict(list)
    for candidate in ranking.ordered:
        for note in candidate.notes:
            models[note].append(candidate.model)
    return [f"{listing(names, most=20)}: {note}" for note, names in models.items()]


def _ranking_summary(ranking: Ranking) -> Summary:
    size = size_words(ranking.sample) if ranking.sample else f"n = {ranking.n:,}"
    size += "" if ranking.events is None else f", events = {ranking.events:,}"
    if ranking.sample is not None and ranking.sample.time_unit:
        size += f", time in {ranking.sample.time_unit}"
    title = f"{ranking.label} ({size})" if ranking.label else size
    if ranking.reason:
        return Summary(title, [f"Not fitted. {ranking.reason}"])
    own = ranking.sample.notes if ranking.sample and ranking.key else ()
    return Summary(title, own, [ranking_table(ranking)], [*verdict(ranking), *model_notes(ranking)])


def _overview(study: GroupedRanking) -> list[Table]:
    """A line for each group: its first model, or else why it has none."""
    ranked, unranked, weighted = [], [], any(ranking.effective_n for ranking in study.rankings)
    for ranking in study.rankings:
        sizes = [ranking.n, *([ranking.effective_n] if weighted else []), ranking.events]
        start, deltas = [*ranking.key, *sizes], list(ranking.deltas().values())
        if deltas:
            ranked.append([*start, ranking.best.model, deltas[1] if len(deltas) > 1 else np.nan])
        else:
            unranked.append([*start, "no events" if ranking.events == 0 else ranking.reason or "no maximum"])
    columns = [*study.by, "n", *(["effective n"] if weighted else []), "events"]
    caption = "The model ranked first in each group, and its lead in points"
    tables = [
        Table(pd.DataFrame(ranked, columns=[*columns, "first", "lead"]), caption, {"lead": 1}),
        Table(pd.DataFrame(unranked, columns=[*columns, "reason"]), "Groups without a ranking"),
    ]
    return [table for table in tables if len(table.frame)]


def _tally(study: GroupedRanking) -> list[str]:
    ranked = [ranking for ranking in study.rankings if ranking.ranked]
    wins = Counter(ranking.best.model for ranking in ranked).most_common()
    weak, split = (
        sum(bool(rivals(r)) for r in ranked),
        sum(bool(criteria_disagree(r, "aic", "bic")) for r in ranked),
    )
    left_out = Counter(each.model for r in ranked for each in r.candidates if not each.ranked).most_common()
    return [
        f"{len(ranked):,} of {len(study.rankings):,} groups have a ranking.",
        *_counts("Ranked first", wins),
        f"The lead is weak (under {WEAK_LEAD:g} points) in {weak:,} groups, and AIC and BIC disagree in {split:,}.",
        *_counts("Left out of a ranking, having failed or only a degenerate limit", left_out),
        "For every model of every group, use .table or --format csv.",
    ]


def _counts(heading: str, counts: list[tuple[str, int]]) -> list[str]:
    return (
        [f"{heading}: {listing((f'{name} in {count:,}' for name, count in counts), 20)}."] if counts else []
    )
