"""A slice of the sweep of awkward trials."""

import pytest
from trials import FAULTS, audit


@pytest.mark.parametrize("seed", range(12))
def test_no_fault(seed):
    fits = audit(seed, restarts=4)
    assert fits.loc[fits[FAULTS].any(axis=1), "model"].tolist() == []
    assert fits["refound"].any()
