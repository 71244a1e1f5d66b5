"""The progressed state of an illness–death model as columns: one under a forward clock, or tunnel states."""

from collections.abc import Sequence

import numpy as np

from outlive.appraisal.settings import LEAST_EXPECTED
from outlive.appraisal.steps import Alive
from outlive.appraisal.trace import Trace
from outlive.output.workbook.cycle_sheet import OWN_BEFORE, TOP, ColumnGroup, CycleColumn, CycleSheet


def progressed_column(
    sheet: CycleSheet,
    trace: Trace,
    step: Alive,
    curves: Sequence[CycleColumn],
    floor: tuple[str, CycleColumn] | None,
) -> CycleColumn:
    """`curves` are those of neither move, progression, death and later death.

    `floor` is the test of its switch, and the population's survival.
    """
    free, *moves = curves
    names = ("Hazard of progression", "Hazard of death before it", "Hazard of death after it")
    progression, death, later = (
        sheet.add(
            ColumnGroup.STEPS,
            f"{name}, over the cycle",
            f"-LN(MEDIAN({LEAST_EXPECTED:G},{curve.kept},1))",
            trace.hazard(own),
            start=np.nan,
        )
        for name, curve, own in zip(names, moves, (*step.first.inputs, step.later), strict=True)
    )
    formula = f"IF({progression}>0,({free.before}-{free})*{progression}/({progression}+{death}),0)"
    entering = sheet.add(
        ColumnGroup.STEPS, "Progress in the cycle", formula, trace.progressing(step.first), start=np.nan
    )
    # The mean survival to a cycle's end of those who enter evenly over it.
    late = f"IF({later}>1E-5,(1-EXP(-{later}))/{later},1-{later}/2+{later}^2/6)"
    formula = f"{OWN_BEFORE}*EXP(-{later})+{entering}*{late}"
    if step.reset:
        heading = "Mean survival after so many cycles of progression"
        mean = sheet.add(
            ColumnGroup.STEPS, heading, f"{moves[-1].before}*{late}", trace.tunnel_survival(step), start=1.0
        )
        first, *_, last = 2 * _tunnels(sheet, trace, step, entering, mean, floor)
        formula = f"SUM({first}:{last})"
    return sheet.add(ColumnGroup.STEPS, "Alive after progression", formula, trace.progressed(step), start=0.0)


def _tunnels(
    sheet: CycleSheet,
    trace: Trace,
    step: Alive,
    entering: CycleColumn,
    mean: CycleColumn,
    floor: tuple[str, CycleColumn] | None,
) -> list[CycleColumn]:
    """Column k holds those in their k-th cycle of progression, and starts at cycle k."""
    length = f"({sheet.time}-{sheet.time.before})/cycle_length"
    columns: list[CycleColumn] = []
    for k, values in enumerate(trace.tunnels(step), 1):
        now, before = mean.head(TOP + k), mean.head(TOP + k - 1)
        kept = f"MEDIAN({LEAST_EXPECTED:G},IF({before}>0,{now}/{before},0),1)^({length})"
        if floor:
            kept = f"MIN({kept},IF({floor[0]},{floor[1].kept}{'' if columns else '^0.5'},1))"
        formula = f"{columns[-1].before if columns else entering}*{kept}"
        columns.append(
            sheet.add(
                ColumnGroup.TUNNELS,
                f"Cycle {k}",
                formula,
                np.r_[np.zeros(k), values[:, 0]],
                start=np.nan,
                first=k,
            )
        )
    return columns
