"""Several fits, refitted to the same resamples of their patients."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from secrets import randbits

import numpy as np

from outlive.arrays import Floats
from outlive.curves.draws import Resampled
from outlive.curves.normals import check_simulation
from outlive.data.sample import Sample
from outlive.errors import OutliveError
from outlive.estimation.estimate import Estimate
from outlive.estimation.maximum_likelihood import maximum_likelihood
from outlive.estimation.model import SampleModel
from outlive.seeds import derive_seed
from outlive.selection.parallel import Progress, parallel_map
from outlive.selection.patients import Patients

_BATCH = 25
_MOST_TRIES = 30


def resampled(
    estimates: Sequence[Estimate],
    patients: Patients,
    count: int,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Resampled]:
    """Each estimate with its coefficients in every resample. Knots and cuts stay where they are.

    A fit that ends on a boundary is kept, at the curve it reached: dropping it would narrow the interval.
    """
    check_simulation(count, seed, "resamples")
    for estimate in estimates:
        if estimate.degenerate or estimate.posterior is not None:
            raise OutliveError(
                f"The bootstrap needs ranked maximum-likelihood fits, and {estimate.model.family.name} is not one."
            )
        if estimate.without_hazard:
            raise OutliveError(
                "A level has no events in any resample, so the bootstrap would give it limits of no width. Merge"
                " it with another, or use the fit's own intervals."
            )
    models = [estimate.model for estimate in estimates]
    stream, identity = (
        derive_seed(sorted({model.sample.fingerprint + model.sample.twin for model in models}), seed),
        randbits(63),
    )
    batches = [range(start, min(start + _BATCH, count)) for start in range(0, count, _BATCH)]
    work = partial(_batch, models, patients, stream)
    done: list[list[tuple[list[Floats], int]]] = parallel_map(work, batches, n_jobs, progress)
    fits, tries = zip(*(each for batch in done for each in batch), strict=True)
    notes = [f"Predictions take their intervals from {count:,} bootstrap resamples of the patients."]
    if sum(tries) > count:
        notes.append(
            f"{100 - 100 * count / sum(tries):.2g}% of resamples could not be fitted, and were redrawn."
        )
    return [
        Resampled(
            each.model,
            each.coefficients,
            each.covariance,
            each.loglik,
            each.status,
            (*each.notes, *notes),
            each.seconds,
            unbounded=each.unbounded,
            without_hazard=each.without_hazard,
            replicates=np.array(coefficients),
            stream=stream,
            batch=identity,
        )
        for each, coefficients in zip(estimates, zip(*fits, strict=True), strict=True)
    ]


def _batch(
    models: Sequence[SampleModel], patients: Patients, stream: int, numbers: range
) -> list[tuple[list[Floats], int]]:
    """Each resample has a stream of its own, so that the number of workers changes nothing."""
    return [_one(models, patients, np.random.default_rng([stream, number])) for number in numbers]


def _one(
    models: Sequence[SampleModel], patients: Patients, random: np.random.Generator
) -> tuple[list[Floats], int]:
    """Every model's coefficients in one resample, and the number of tries that it took."""
    for tries in range(1, _MOST_TRIES + 1):
        samples = patients.resampled([model.sample for model in models], random)
        try:
            return list(map(_refitted, models, samples)), tries
        except (ValueError, ArithmeticError):
            continue
    raise OutliveError("Hardly any resample can be fitted. Use simpler models, or merge rare categories.")


def _refitted(model: SampleModel, sample: Sample) -> Floats:
    again = replace(
        SampleModel.of(model.family, sample, set(model.varying) & sample.ancillary.keys()), fixed=model.fixed
    )
    for design in filter(None, again.designs):
        errors = np.sqrt(design.covariance.diagonal())
        varied = np.ptp(design.columns, axis=1).all()
        if not varied or (
            design.names and np.linalg.cond(design.covariance / np.outer(errors, errors)) > 1e12
        ):
            raise OutliveError("A category is missing from the resample.")
    return maximum_likelihood(again).coefficients
