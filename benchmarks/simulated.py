"""Simulated regressions, in the shapes that the benchmarks use."""

import numpy as np
import pandas as pd


def regression(rows, covariates=5, shape="plain", seed=1):
    """Weibull times with normal covariates, about 45% censored unless the shape says otherwise."""
    rng = np.random.default_rng(seed)
    columns = {f"x{j}": rng.normal(size=rows) for j in range(covariates)}
    effects = np.linspace(-0.7, 0.7, covariates) / np.sqrt(max(covariates, 1))
    failure = (
        5
        * rng.weibull(1.3, rows)
        * np.exp(sum(b * x for b, x in zip(effects, columns.values(), strict=True)))
    )
    stop = rng.uniform(0, 0.8 if shape == "95% censored" else 12, rows)
    time, event = np.minimum(failure, stop), (failure < stop).astype(int)
    if shape == "heavy ties":
        time = np.ceil(time)
    elif shape == "late entry":
        columns["entry"] = time * rng.uniform(0, 0.8, rows)
    elif shape == "intervals":
        time = np.floor(time * 2) / 2 + 0.01
        columns["upper"] = np.where(event, time + 0.5, np.nan)
    elif shape == "many strata":
        columns["site"] = rng.integers(rows // 20, size=rows)
    return pd.DataFrame({"time": time, "event": event, **columns})
