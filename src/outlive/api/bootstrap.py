"""`ol.bootstrap`: fits whose draws stay correlated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from outlive.api.docstrings import documented
from outlive.api.fit import Fit
from outlive.checks.bootstrap import resampled
from outlive.checks.resampling import match_patients
from outlive.curves.draws import DRAWS
from outlive.errors import OutliveError
from outlive.estimation.estimate import with_rows
from outlive.parallel import Progress

Fits = TypeVar("Fits", bound=Fit | Sequence[Fit] | Mapping[str, Fit])


@documented(
    fits="A fit, or a list or dict of them.",
    data="Their frame, or a list with each fit's. Fits to the same rows need none.",
    id="The column that identifies a patient across those frames.",
    strata="A column whose groups keep their sizes. By default the arms do, whether they are a formula's only"
    " factor or were fitted apart.",
)
def bootstrap(
    fits: Fits,
    data: object = None,
    *,
    id: str | None = None,
    strata: str | None = None,
    resamples: int = DRAWS,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Fits:
    """Resample the patients once for several fits, such as of two endpoints, so that their draws are correlated.

    Returns the fits as they were given, with those draws.

    >>> ol.bootstrap(fit, resamples=50).curve({"group": "Good"}).samples([1, 2]).shape
    (50, 2)
    """
    given: list[object] = list(
        fits.values() if isinstance(fits, Mapping) else fits if isinstance(fits, Sequence) else [fits]
    )
    members = [member for member in given if isinstance(member, Fit)]
    if not members or len(members) < len(given):
        raise OutliveError("Give a fit from ol.fit, or a list or dict of them.")
    frames = None if data is None else data if isinstance(data, list | tuple) else [data] * len(members)
    if frames is not None and len(frames) != len(members):
        raise OutliveError(f"Give one frame, or one for each of the {len(members)} fits.")
    estimates = [with_rows(member.estimate, "The bootstrap") for member in members]
    patients = match_patients([each.model.sample for each in estimates], frames, id, strata)
    done = resampled(estimates, patients, resamples, seed, n_jobs, progress)
    again = [replace(member, estimate=estimate) for member, estimate in zip(members, done, strict=True)]
    if isinstance(fits, Mapping):
        return cast(Fits, dict(zip(fits, again, strict=True)))
    return cast(Fits, again if isinstance(fits, Sequence) else again[0])
