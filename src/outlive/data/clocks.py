"""The transitions out of later states, as samples under each of the two clocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from outlive.arrays import Bools, Floats, Ints
from outlive.data.options import DataOptions, check_options
from outlive.data.prepare import Groups, prepare_groups
from outlive.data.response import read_events, read_times
from outlive.data.roles import is_move_column, subject_column
from outlive.data.rows import complete_rows, filter_rows, parse_where
from outlive.data.stays import read_moves
from outlive.errors import OutliveError, listing
from outlive.formula.parse import column, literal
from outlive.formula.table import DataTable
from outlive.formula.values import as_factor

CLOCKS = ("forward", "reset")
_LAYOUTS = (("start", "stop", "event"), ("Tstart", "Tstop", "status"))


class ClockGroups(NamedTuple):
    """The same groups twice. Their last two `by` columns are from and to."""

    forward: Groups
    reset: Groups


def clock_groups(data: object, by: str | Sequence[str] | None, options: DataOptions) -> ClockGroups:
    """Of transition rows, in outlive's layout or mstate's."""
    check_options(options)
    if timed := [name for name in ("background", "truncation", "zero_time") if options.get(name) is not None]:
        raise OutliveError(
            f"The clocks cannot be compared with {listing(timed)}, which a reset would change."
        )
    table, drop = DataTable(data), options.get("missing") == "drop"
    layout = next((names for names in _LAYOUTS if all(map(table.has, ("from", "to", *names)))), None)
    if layout is None or not len(table):
        raise OutliveError(
            "The clocks are compared on transition rows, as ol.transitions gives. They need the columns from and"
            " to, with start, stop and event, or with Tstart, Tstop and status."
        )
    start, stop, event = layout
    # A filter may leave out the moves into a state, so its entries are sought among all the rows.
    whole = complete_rows(map(column, ("from", "to", *layout)), None, table, drop=True)
    entry = read_times(column(start), whole)
    states, source, target = read_moves(whole, entry)
    later = [state for state in np.unique(source) if _entered_later(state, source, target, entry)]
    used = np.isin(source, later)
    given = options.get("where") or []
    if given:
        used &= np.isin(whole.positions, filter_rows(parse_where(given, table), table, drop).positions)
    if not used.any():
        raise OutliveError("No transition leaves a state that is entered after time 0, so the clocks agree.")
    subject = options.get("id") or ("id" if "id" in table.names else subject_column(table.names))
    if subject:
        _check_entries(whole, subject, layout, (source, target), used & (entry > 0))
    condition = f"from %in% c({', '.join(literal(states[state]).text for state in later)}) | is.na(from)"
    options = {**options, "where": [*([given] if isinstance(given, str) else given), condition]}
    names = list(by) if isinstance(by, list | tuple) else [] if by is None else [str(by)]
    names = [*(name for name in names if not is_move_column(name)), "from", "to"]
    formulas = (f"Surv({start}, {stop}, {event})", f"Surv({stop} - {start}, {event})")
    return ClockGroups(*(prepare_groups(formula, data, names, **options) for formula in formulas))


def _entered_later(state: int, source: Ints, target: Ints, entry: Floats) -> bool:
    """Late entry into the first state does not count. The rows may lack the moves into a later one."""
    own = source == state
    if state in target:
        return bool(entry[own].any())
    return bool(entry[own].all()) and not np.isin(target[own], source).any()


def _check_entries(
    table: DataTable, subject: str, layout: Sequence[str], states: tuple[Ints, Ints], used: Bools
) -> None:
    """Refuse a row that does not start on entering its state, since its time in that state is then unknown."""
    start, stop = (read_times(column(name), table) for name in layout[:2])
    moved, who = read_events(column(layout[2]), table, False), as_factor(table.identifiers(subject)).codes
    source, target = states
    begins = pd.MultiIndex.from_arrays([who, source, start])
    arrived = begins.isin(pd.MultiIndex.from_arrays([who, target, stop])[moved])
    continued = begins.isin(pd.MultiIndex.from_arrays([who, source, stop]))
    table.refuse(
        used & ~arrived & (continued | np.isin(source, target)),
        "The start is not the time of a move into the state",
        "A reset clock needs that time, so give each stay whole, with the row of the move that began it.",
    )
