"""Time and peak memory from one to ten million rows, as a Markdown table.

Peak memory is the most that NumPy and Python hold during the call, beyond the data frame itself.
"""

import tracemalloc
from functools import partial
from time import perf_counter

from contestants import formula_of
from simulated import regression

import outlive as ol

JOBS = [
    ("weibull", 5, partial(ol.fit, model="weibull")),
    ("weibull", 0, partial(ol.fit, model="weibull")),
    ("spline_hazard_2", 5, partial(ol.fit, model="spline_hazard_2")),
    ("spline_hazard_2", 0, partial(ol.fit, model="spline_hazard_2")),
    ("gengamma", 5, partial(ol.fit, model="gengamma")),
    ("Cox", 5, ol.cox),
    ("Cox", 1, ol.cox),
    ("Kaplan–Meier", 0, ol.kaplan_meier),
]


def main():
    print("| model | covariates | 1M rows | 10M rows | peak memory at 10M, over the input columns |")
    print("|---|--:|--:|--:|--:|")
    for name, covariates, fit in JOBS:
        times = []
        for rows in (1_000_000, 10_000_000):
            data = regression(rows, covariates)
            start = perf_counter()
            fit(formula_of(data), data)
            times.append(f"{perf_counter() - start:.2f} s")
        tracemalloc.start()
        fit(formula_of(data), data)
        peak = tracemalloc.get_traced_memory()[1] / data.memory_usage().sum()
        tracemalloc.stop()
        print(f"| {name} | {covariates} | {' | '.join(times)} | {peak:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
