"""Competing risks and transition rows, read as patients' stays in states."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outlive.arrays import Bools, Floats, Ints, split_by_code
from outlive.data.options import DataOptions
from outlive.data.records import Records, Rules
from outlive.data.response import read_causes, read_events, read_times, read_units
from outlive.data.roles import is_move_column, subject_column
from outlive.data.sample import Outcome, Sample
from outlive.errors import Message, Option, OutliveError, listing
from outlive.formula.parse import column
from outlive.formula.table import DataTable
from outlive.formula.values import as_factor, combine, label, normalise_label, number

EVENT_FREE = "event-free"
MOST_STATES = 12


@dataclass(frozen=True, eq=False)
class Stays:
    """Each row of `outcome` is time spent in the state `source`. It ends in `target`, the same if censored.

    Both index `states`. `subject` and `cluster` are codes from 0, and `first` marks each subject's first stay.
    """

    states: tuple[str, ...]
    outcome: Outcome
    source: Ints
    target: Ints
    subject: Ints
    first: Bools
    cluster: Ints | None = None

    @property
    def n(self) -> int:
        """The number of subjects, with counts."""
        counts = self.outcome.counts
        return round(float(self.first.sum() if counts is None else counts @ self.first))


@dataclass(frozen=True, eq=False)
class GroupedStays:
    """Each group's values, name and stays. `sample` has every row as it was given."""

    sample: Sample
    values: pd.DataFrame
    names: tuple[str, ...]
    stays: tuple[Stays, ...]


def read_stays(formula: str, data: object, options: DataOptions) -> GroupedStays:
    """Data with the columns `from` and `to` are transition rows. In any other, the event is a cause."""
    records = _StayRecords(formula, data, (), options, Rules(False, True, True))
    sample = records.sample()
    labels, values = sample.cells(with_strata=True)
    return GroupedStays(sample, values, labels.names, tuple(map(records.stays, split_by_code(labels.codes))))


def read_moves(table: DataTable, start: Floats) -> tuple[tuple[str, ...], Ints, Ints]:
    """The states, and each row's `from` and `to`. Codes are in order, and names in the order first occupied."""
    ends = [as_factor(table.column(name)).observed() for name in ("from", "to")]
    names = {normalise_label(level): label(level) for each in ends[::-1] for level in each.levels}
    earliest = pd.Series(start).groupby(ends[0].codes).agg(["min", "mean"]).to_numpy().tolist()
    entered = dict(zip(map(normalise_label, ends[0].levels), earliest, strict=True))
    coded = np.isfinite(list(map(number, names))).all()
    order = sorted(names, key=lambda key: [number(key)] if coded else entered.get(key, [np.inf]))
    places = {key: place for place, key in enumerate(order)}
    source, target = (
        each.spread((places[normalise_label(v)] for v in each.levels), -1, np.intp) for each in ends
    )
    return tuple(names[key] for key in order), source, target


class _StayRecords(Records):
    """Records whose event is a move to one of several states."""

    def _select_rows(self) -> None:
        response, table = self.response, self.table
        refused = ("ancillary", "background", "truncation", "zero_time")
        if self.side.offsets or any(self.options.get(name) for name in refused):
            raise OutliveError(
                f"An Aalen–Johansen estimate takes no {listing(['offset', *refused], last='or')}."
            )
        if response.kind not in ("right", "counting") or response.event is None:
            raise OutliveError(
                "An Aalen–Johansen estimate needs Surv(time, cause), Surv(entry, time, cause) or, for"
                " transition rows, Surv(start, stop, event)."
            )
        used = {normalise_label(name) for part in response.parts for name in part.columns}
        self.long = table.has("from") and table.has("to") and not used & {"from", "to"}
        if self.long:
            self._expect_transition_rows()
        elif (table.has("transition") and "transition" not in used) or (
            table.has("trans") and table.has("Tstart")
        ):
            raise OutliveError("Transition rows need the columns from and to, with the states of each move.")
        super()._select_rows()

    def _expect_transition_rows(self) -> None:
        if self.response.entry is None:
            raise OutliveError(
                "Data with the columns from and to are read as transition rows, which need the times since"
                " the start of follow-up: Surv(start, stop, event)."
            )
        if moves := [name for name in self.side.columns if is_move_column(name)]:
            raise OutliveError(
                f"All transitions make one estimate. Take {listing(moves)} out of the formula."
            )
        names = self.table.names
        subject = self.options.get("id") or ("id" if "id" in names else subject_column(names))
        if subject is None:
            raise OutliveError(
                "Transition rows need a column that says whose each is. Pass ", Option("id"), "."
            )
        self.options = {**self.options, "id": subject}
        self.named += map(column, ("from", "to", subject))

    def check_pooling(self, groups: Ints | None) -> None:
        """A patient has many transition rows, which `stays` checks."""
        if not self.long:
            super().check_pooling(groups)

    def _read_outcome(self) -> None:
        response, table = self.response, self.table
        assert response.event is not None
        self.unit, scale = read_units(response, table, self.options)
        stop = read_times(response.time, table) * scale
        start = np.zeros(len(table)) if response.entry is None else read_times(response.entry, table) * scale
        problem = f"The entry time {response.entry} is not before the exit time {response.time}"
        table.refuse((start >= stop) & (start > 0), problem, "Each row must be at risk for some time.")
        if self.long:
            self.failed = read_events(response.event, table, response.reversed)
            self.states, self.origin, self.destination = read_moves(table, start)
            self._note_absent_moves()
            fix = "An event is a move to another state."
            table.refuse(self.failed & (self.origin == self.destination), "from and to are the same", fix)
        else:
            causes, self.destination = read_causes(response.event, table, response.reversed)
            self.states, self.origin = (EVENT_FREE, *causes), np.zeros(len(table), np.intp)
            self.failed = self.destination > 0
        if len(self.states) > MOST_STATES:
            raise OutliveError(
                f"There are {len(self.states):,} states, past the limit of {MOST_STATES}. Merge the rare ones."
            )
        counts, weights = (self._amounts(role, table) for role in ("counts", "weights"))
        self.outcome = Outcome(stop, np.where(self.failed, stop, np.inf), start, None, counts, weights)
        self.background = None

    def _note_absent_moves(self) -> None:
        if self.table.has("transition"):
            moves = as_factor(self.table.column("transition"))
            if absent := np.count_nonzero(moves.tally() == 0):
                self.table.notes.append(
                    f"The rows leave out {absent} of the {len(moves.levels)} transitions. Such a move counts as"
                    " censoring, so the shares may not be those of real patients."
                )

    def stays(self, rows: Ints) -> Stays:
        """One group's stays, by subject and then by time."""
        assert self.outcome.entry is not None
        start, stop = self.outcome.entry, self.outcome.lower
        subject = np.arange(len(stop)) if self.subject is None else self.subject
        if self.long:
            rows = self._one_row_each(rows, subject, start)
        rows = rows[np.lexsort((self.origin[rows], stop[rows], start[rows], subject[rows]))]
        target = np.where(self.failed, self.destination, self.origin)
        first = np.diff(subject[rows], prepend=-1) > 0
        later, earlier = rows[~first], rows[np.flatnonzero(~first) - 1]
        fix = Message("Correct those rows, or check that ", Option("id"), " tells every patient apart.")
        overlap = (start[later] < stop[earlier]) & ~np.isclose(start[later], stop[earlier], 1e-9, 0)
        self._refuse(later[overlap], "A patient's times overlap", fix)
        jumped = self.origin[later] != target[earlier]
        self._refuse(later[jumped], "A patient is not in the state in which their last row ended", fix)
        for role, values in (("counts", self.outcome.counts), ("cluster", self.cluster)):
            if values is not None:
                self._refuse(
                    later[values[later] != values[earlier]], f"A patient's {role} column changes", fix
                )
        outcome = self.outcome.take(rows)
        # Whoever moves at time 0 is at risk in the next state only after it.
        outcome = replace(outcome, entry=np.maximum(start[rows], np.finfo(float).tiny * ~first))
        cluster = None if self.cluster is None else self.cluster[rows]
        return Stays(
            self.states, outcome, self.origin[rows], target[rows], first.cumsum() - 1, first, cluster
        )

    def _one_row_each(self, rows: Ints, subject: Ints, start: Floats) -> Ints:
        """Of a stay's rows, which are one for each possible move, the one that happened or else any."""
        keys = [as_factor(each[rows]) for each in (subject, self.origin, start, self.outcome.lower)]
        stay, chosen = combine(keys, len(rows))
        moved, fix = (
            self.failed[rows],
            "A stay in a state has one row for each move that is possible from it.",
        )
        move = combine([as_factor(stay), as_factor(self.destination[rows])], len(rows))[0]
        self._refuse(rows[np.bincount(move)[move] > 1], "A patient's transition is repeated", fix)
        self._refuse(
            rows[moved & (np.bincount(stay, moved)[stay] > 1)], "A patient makes two moves at once", fix
        )
        size = np.bincount(stay)[stay]
        most = pd.Series(size).groupby(self.origin[rows]).transform("max").to_numpy()
        self._refuse(rows[size < most], "A row for another move is missing beside what is", fix)
        chosen[stay[moved]] = np.flatnonzero(moved)
        for values in (self.outcome.counts, self.outcome.sampling_weights, self.cluster):
            if values is not None:
                differs = values[rows] != values[rows[chosen[stay]]]
                self._refuse(rows[differs], "One stay has different counts, weights or clusters", fix)
        return rows[chosen]

    def _refuse(self, rows: Ints, problem: str, fix: str) -> None:
        if len(rows):
            self.table.refuse(np.isin(np.arange(len(self.table)), rows), problem, fix)
