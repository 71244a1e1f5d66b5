"""What is printed for an Aalen–Johansen estimate."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from outlive.arrays import Floats
from outlive.data.stays import EVENT_FREE, GroupedStays
from outlive.errors import plural
from outlive.estimation.nonparametric.aalen_johansen import METHOD, OccupancyEstimate, StateBand
from outlive.output.summary import Summary, Table


def observed_notes(data: GroupedStays, curves: Mapping[str, OccupancyEstimate]) -> tuple[str, ...]:
    """Notes on the data, and then on each group's estimate."""
    notes = list(data.sample.notes)
    for name, curve in curves.items():
        for note in curve.notes:
            notes.append(note if all(note in other.notes for other in curves.values()) else f"{name}: {note}")
    if data.stays[0].states[0] == EVENT_FREE and data.sample.outcome.failed.all():
        notes.append(
            'No row is censored. Only 0 and words such as "censored" are: check that no cause means that.'
        )
    entries = [each.outcome.entry.min() for each in data.stays if each.outcome.entry is not None]
    if len(set(entries)) > 1:
        notes.append(
            f"Each estimate starts at its group's first entry, from {min(entries):.4g} to {max(entries):.4g}, which"
            " favours the later. To compare them, raise every entry time to the latest of those."
        )
    elif entries and entries[0] > 0:
        notes.append(f"Nobody enters before {entries[0]:.4g}, so the estimate assumes no move until then.")
    return tuple(dict.fromkeys(notes))


def round_times(curves: Mapping[str, OccupancyEstimate]) -> Floats:
    """Up to four evenly spaced round times within the longest follow-up."""
    end = max(curve.end for curve in curves.values())
    if end == 0:
        return np.zeros(1)
    steps = 10 ** np.floor(np.log10(end / 5)) * np.array([1, 2, 2.5, 5, 10, 20])
    step = steps[end / steps < 5][0]
    return np.asarray(step * np.arange(1, end // step + 1), float)


def occupancy_summary(
    data: GroupedStays, curves: Mapping[str, OccupancyEstimate], times: Floats | None
) -> Summary:
    """A table for each group."""
    times, tables = round_times(curves) if times is None else times, []
    for (name, curve), stays in zip(curves.items(), data.stays, strict=True):
        columns = {key: values.T.ravel() for key, values in curve.occupancy_band(times)._asdict().items()}
        labels = {"state": np.repeat(curve.states, len(times)), "time": np.tile(times, len(curve.states))}
        size = f"n = {stays.n:,}, {plural(stays.outcome.events, 'event')}"
        caption = size if len(curves) == 1 else f"{name} ({size})"
        tables.append(Table(pd.DataFrame(labels | columns), caption, dict.fromkeys(StateBand._fields, 3)))
    unit, notes = data.sample.time_unit, observed_notes(data, curves)
    if any(table.frame["estimate"].isna().any() for table in tables):
        notes = (*notes, "A blank is after the end of follow-up.")
    facts = [f"The share in each state, with 95% limits{f'; time in {unit}' if unit else ''}"]
    if data.stays[0].states[0] == EVENT_FREE:
        facts.append("A cause's share is its cumulative incidence.")
    return Summary(f"{METHOD} estimate: {data.sample.formula}", facts, tables, notes)
