"""How a Kaplan–Meier estimate errs together with a model that was fitted to the same patients.

Both are sums over the same events. Give each event a standard normal e. A Kaplan–Meier step errs by the sum of
its own events' e, and the standardised coefficients by z = Q'e, where Q is the gradient of each event's log
hazard, made orthonormal. The draws fix z, so the rest is e = ε + Q (z - Q'ε), with ε independent.
"""

from itertools import chain

import numpy as np

from outlive.arrays import Bools, Floats, Ints
from outlive.curves.draws import Draws, covariate_rows
from outlive.curves.paths import chunks
from outlive.data.sample import Sample
from outlive.seeds import derive_seed

_MOST_EVENTS = 4000
"""Correlations do not depend on the sample's size, so past this an evenly spread part of it will do."""


def linked_normals(draws: Draws, patients: Sample, ends: Floats, columns: Ints) -> Floats | None:
    """A normal for each run of the patients' events up to one of `ends`, in each of the fit's draws `columns`.

    It is 0 for a run without an event, and None if the patients are not among the fit's.
    """
    sample = draws.estimate.model.sample
    among = _rows_of(patients, sample)
    if among is None or draws.coefficients is None or not draws.estimate.model.k:
        return None
    rows = np.flatnonzero(sample.outcome.failed)
    times = (sample.outcome.lower[rows] + sample.outcome.upper[rows]) / 2
    order = np.lexsort([covariate_rows(sample)[rows].sum(axis=1), times])[:: len(rows) // _MOST_EVENTS + 1]
    events, times = sample.take(rows[order]), times[order]
    sizes = (
        np.ones(len(events)) if events.outcome.case_weight is None else np.sqrt(events.outcome.case_weight)
    )
    loadings, standardised = _loadings(draws, draws.coefficients, events, times, sizes)
    runs = ends[:-1].searchsorted(times * (1 - 1e-12))
    sums = (runs == np.arange(len(ends))[:, None]) * (sizes * among[rows[order]])
    random, parts = np.random.default_rng(derive_seed(draws.stream, "events")), []
    for span in chunks(len(columns), len(events), 1 << 20):
        noise = random.standard_normal((len(columns[span]), len(events)))
        parts.append(sums @ (noise + (standardised[columns[span]] - noise @ loadings) @ loadings.T).T)
    return np.hstack(parts)


def _loadings(
    draws: Draws, coefficients: Floats, events: Sample, times: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """Q with a row for each event, and z with a row for each draw."""
    estimate, spread = draws.estimate, coefficients.std(axis=0).clip(min=1e-300)
    centred = (coefficients - coefficients.mean(axis=0)) / spread
    centred[:, list(estimate.model.held)] = 0.0
    scores, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    steps = 1e-5 * (lengths[:, None] * axes * spread)[: estimate.model.k] / np.sqrt(len(centred))
    above, below = (
        estimate.model.distribution(estimate.coefficients + step, events).log_hazard(times)
        for step in (steps, -steps)
    )
    gradient = np.nan_to_num(above - below, posinf=0.0, neginf=0.0) * sizes
    left, _, right = np.linalg.svd(gradient.T, full_matrices=False)
    return left @ right, scores[:, : len(steps)] * np.sqrt(len(centred))


def _rows_of(patients: Sample, sample: Sample) -> Bools | None:
    """The sample's rows that hold the same records: those in the same places, or else one of its groups."""
    groups = sample.groups()
    places = np.isin(sample.positions, patients.positions)
    for rows in chain([places], (groups.codes == code for code in range(len(groups.names)))):
        if (
            rows.sum() == len(patients)
            and sample.take(np.flatnonzero(rows)).fingerprint == patients.fingerprint
        ):
            return rows
    return None
