"""What is printed for the checks of adequacy."""

from collections.abc import Sequence

import pandas as pd

from outlive.output.summary import Summary, Table, number
from outlive.selection.adequacy.backtest import Backtest
from outlive.selection.adequacy.check import Check
from outlive.selection.adequacy.findings import MOST_GROUPS, Finding, all_rejected, by_group, rejection_note
from outlive.selection.adequacy.landmark_table import LEADING, LandmarkTable
from outlive.selection.joint import Structures


def check_summary(check: Check) -> Summary:
    """A table for each group or, with many groups, a line for each. Total rejection comes before all else."""
    groups, first = by_group(check.findings), rejection_note(check.findings)
    tables = [_findings(group) for group in groups if not group[0].ranking.reason]
    tables = tables if len(groups) <= MOST_GROUPS else [_overview(groups)]
    notes = [note for note in check.notes if note != first]
    return Summary(first or "Checks of adequacy", tables=tables, notes=notes)


def _findings(group: Sequence[Finding]) -> Table:
    rows = [
        [
            *(each.model, each.hazard_shape, each.p_value, each.win_share, each.beyond_data),
            ", ".join(each.flags()),
        ]
        for each in group
    ]
    frame = pd.DataFrame(rows, columns=["model", "hazard", "p_value", "win_share", "beyond_data", "flags"])
    return Table(frame, group[0].ranking.label, {"p_value": 3, "win_share": 2, "beyond_data": 2})


def _overview(groups: Sequence[Sequence[Finding]]) -> Table:
    rows = [
        [
            best.ranking.label,
            best.model,
            best.p_value,
            best.win_share,
            "every model rejected" * all_rejected(group),
        ]
        for group in groups
        if (best := group[0]).candidate.ranked
    ]
    frame = pd.DataFrame(rows, columns=["group", "ranked first", "p_value", "win_share", "remarks"])
    return Table(frame, "For every model of every group, use .table.", {"p_value": 3, "win_share": 2})


def landmark_summary(landmarks: LandmarkTable) -> Summary:
    """Two tables for each arm, with a row for each model, so that many models still fit a terminal."""
    arms, tables = list(landmarks.table.groupby("arm", sort=False)), []
    for arm, rows in arms[:MOST_GROUPS]:
        survival = rows["quantity"] == "survival"
        tables += [_turned(rows[survival], landmarks.method, "" if arm == "All" else str(arm))]
        tables += [_turned(rows[~survival], landmarks.method, "")]
    rest = [f"For the other {len(arms) - MOST_GROUPS:,} arms, use .table."] * (len(arms) > MOST_GROUPS)
    return Summary("Landmarks", tables=tables, notes=[*rest, *landmarks.notes])


def _turned(rows: pd.DataFrame, method: str, caption: str) -> Table:
    values = rows.iloc[:, LEADING.index("at_risk") :].dropna(axis=1, how="all")
    names = [{"at_risk": "at risk", "observed": method}.get(name, name) for name in values.columns]
    columns = {"": names}
    for quantity, time, row in zip(rows["quantity"], rows["time"], values.to_numpy().tolist(), strict=True):
        heading = {"survival": f"S({time:g})", "rmst": f"RMST({time:g})"}.get(quantity, quantity)
        decimals = 3 if quantity == "survival" else None
        cells = [number(x, 0 if name == "at risk" else decimals) for name, x in zip(names, row, strict=True)]
        width = max(map(len, [heading, *cells]))
        columns[heading.rjust(width)] = [cell.rjust(width) for cell in cells]
    return Table(pd.DataFrame(columns), caption)


def backtest_summary(backtest: Backtest) -> Summary:
    """The scores, best first."""
    decimals = {"heldout_loglik": 2, "delta_loglik": 2, "rank": 0, "survival_error": 3}
    failed = backtest.table.loc[backtest.table["status"] == "failed", "note"]
    table = Table(backtest.table.drop(columns="note"), decimals=decimals)
    title = f"Backtest: refitted to follow-up cut at {backtest.cutoff:g}"
    return Summary(title, tables=[table], notes=[*dict.fromkeys(failed), *backtest.notes])


def structures_summary(structures: Structures) -> Summary:
    """Both structures of every family in one ranking."""
    hidden = ["aicc", "rank_aic", "rank_bic", "note"]
    table = structures.table.drop(columns=hidden)
    decimals = {**dict.fromkeys(["loglik", "aic", "bic", "delta_aic", "delta_bic"], 2), "k": 0, "weight": 3}
    failed = structures.table.loc[structures.table["status"] == "failed", "note"]
    title = f"One model with an effect of {structures.arm}, or a separate fit to each"
    return Summary(
        title, tables=[Table(table, decimals=decimals)], notes=[*dict.fromkeys(failed), *structures.notes]
    )
