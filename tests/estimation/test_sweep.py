"""A slice of the sweep of awkward trials."""

import pandas as pd
from trials import FAULTS, audit


def test_no_fault():
    fits = pd.concat(audit(seed, restarts=4) for seed in range(12))
    assert fits.loc[fits[FAULTS].any(axis=1), ["seed", "model"]].to_numpy().tolist() == []
    assert fits["refound"].sum() > 0.8 * fits["restarted"].sum() > 0, (
        "the restarts must be able to find maxima"
    )
