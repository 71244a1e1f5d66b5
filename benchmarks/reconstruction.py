"""How well `reconstruct` recovers the events of simulated trials from their curves, as a Markdown table."""

import argparse
import sys
from pathlib import Path

import numpy as np

import outlive as ol

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from digitising import CENSORING, click, risk_table, trace, trial

SIZES = (40, 90, 200, 400)
# How each is digitised, the error of a click as a share of each axis, and the months to which times are rounded.
POINTS = {
    "both corners, careful": ("corners", 0.0005, 0),
    "both corners, rough": ("corners", 0.003, 0),
    "lower corners, careful": ("steps", 0.0005, 0),
    "traced at 500 pixels": ("trace", 0, 0),
    "100 evenly spaced": (100, 0.001, 0),
    "25 evenly spaced": (25, 0.002, 0),
    "lower corners, ties every 3 months": ("steps", 0.0005, 3),
}
TABLES = {"whole table": np.inf, "table to month 18": 18, "starting number only": 0}


def outcome(seed, grid, noise, visit, until):
    """The relative error of the events, whether their range holds the truth, and how late the last one is."""
    rng = np.random.default_rng([2, seed])
    time, event = trial(rng, SIZES[seed % len(SIZES)], CENSORING[seed % len(CENSORING)])
    time = np.ceil(time / visit) * visit if visit else time
    points = trace(time, event, 500) if grid == "trace" else click(rng, time, event, grid, noise)
    rebuilt = ol.reconstruct(points, risk_table(time, 6, until))
    row, last = rebuilt.table.iloc[0], rebuilt.data.query("event == 1")["time"].max()
    holds = row["fewest_events"] <= event.sum() <= row["most_events"]
    return row["events"] / event.sum() - 1, holds, last - time[event].max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials, shifts = parser.parse_args().trials, []
    print(f"| points | {' | '.join(TABLES)} |\n|---|{'---|' * len(TABLES)}")
    for name, how in POINTS.items():
        cells = []
        for until in TABLES.values():
            error, holds, shift = np.array([outcome(seed, *how, until) for seed in range(trials)]).T
            cells.append(
                f"{100 * abs(error).mean():.1f} ({100 * abs(error).max():.0f}); {100 * holds.mean():.0f}"
            )
            shifts.extend(shift)
        print(f"| {name} | {' | '.join(cells)} |")
    late, early = (np.array(shifts) > 2).sum(), (np.array(shifts) < -2).sum()
    print(f"\nOf {len(shifts):,}, the last event is over 2 months late in {late}, and as early in {early}.")


if __name__ == "__main__":
    main()
