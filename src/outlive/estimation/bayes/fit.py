"""From a maximum-likelihood estimate to a posterior."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np
from scipy import special

from outlive.errors import OutliveError, listing
from outlive.estimation.bayes import nuts
from outlive.estimation.bayes.criteria import posterior_criteria
from outlive.estimation.bayes.importance import ImportanceSampler, SamplerResult, sampler_stream
from outlive.estimation.bayes.settings import Sampling
from outlive.estimation.bayes.target import LogPosterior
from outlive.estimation.estimate import Estimate
from outlive.estimation.posterior import Posterior

PRIOR_DECIDES = (
    "The posterior is proper, but towards that limit the prior alone bounds it. Check the results under"
    " another prior."
)


def with_posterior(estimate: Estimate, sampling: Sampling) -> Estimate:
    """The estimate with a posterior that has passed its checks. `loglik` and `status` are unchanged."""
    began, model = perf_counter(), estimate.model
    if not model.k:
        raise OutliveError("Every parameter is fixed, so there is no posterior to sample.")
    sampler = sampler_stream(model, sampling.seed)
    with np.errstate(all="ignore"):
        target = LogPosterior(estimate, sampling.priors, sampling.records(model.sample))
        drawn, notes = _sample(target, sampling, sampler)
        values, doubts = posterior_criteria(target, drawn)
        # Shuffled again only within each thousand, so that the ones that predictions use are free of the unit.
        runs = np.split(sampler.permutation(len(drawn.points)), range(1000, len(drawn.points), 1000))
        shuffler = np.random.default_rng([estimate.seed, sampling.seed])
        order = np.concatenate([shuffler.permutation(run) for run in runs])
        draws = target.coordinates.outward(drawn.points[order])[0].copy()
    priors = target.coordinates.priors()
    description = (
        f"Priors: {'; '.join(dict.fromkeys(priors.values()))}",
        *(f"Outside evidence: {each}" for each in sampling.outside),
        drawn.description,
    )
    # Importance draws have no order of their own.
    places = (np.argsort(order) if drawn.chains > 1 else np.arange(len(order))).reshape(drawn.chains, -1)
    for array in (draws, places):
        array.flags.writeable = False
    return replace(
        estimate,
        coefficients=target.coordinates.centre(draws),
        covariance=np.atleast_2d(np.cov((draws - draws[0]).T)),
        notes=(*estimate.notes, *_prior_notes(estimate, sampling, drawn), *notes, *doubts),
        seconds=estimate.seconds + perf_counter() - began,
        posterior=Posterior(draws, values, description, priors, drawn.diagnostics, places),
    )


def _prior_notes(estimate: Estimate, sampling: Sampling, drawn: SamplerResult) -> Iterator[str]:
    """Where the priors decide the result, disagree with the data, or have no parameter."""
    excess = 2 * (estimate.loglik - drawn.logliks.mean())
    if estimate.status == "boundary":
        yield PRIOR_DECIDES
    elif excess > special.chdtri(estimate.model.k, 0.001):
        yield (
            f"The priors{' or the outside evidence' if sampling.outside else ''} conflict with the data under"
            f" this model: the mean deviance is {excess:.1f} above its minimum, where about"
            f" {estimate.model.k} is usual."
        )
    shown = {estimate.model.names[index] for index in estimate.model.shown}
    if unused := [name for name in sampling.priors if name not in shown]:
        yield f"The prior for {listing(unused)} does not apply to this model."


def _sample(
    target: LogPosterior, sampling: Sampling, random: np.random.Generator
) -> tuple[SamplerResult, list[str]]:
    """Importance sampling if it was asked for and passes, or else NUTS, or else a refusal."""
    name = target.model.family.name
    notes: list[str] = []
    if sampling.method == "hmc" and not nuts.available():
        raise OutliveError(f'method="hmc" needs nutpie. {nuts.INSTALL}')
    importance = ImportanceSampler(target, random)
    if sampling.method == "hmc":
        importance.adapt()
    elif isinstance(result := importance.sample(sampling.draws), SamplerResult):
        return result, notes
    elif nuts.available():
        notes.append(f"Importance sampling failed its checks ({result}), so NUTS drew the posterior.")
    else:
        raise OutliveError(
            f"Importance sampling failed its checks for {name} ({result}). This posterior needs NUTS, from"
            f" nutpie. {nuts.INSTALL}"
        )
    if isinstance(result := nuts.sample(target, importance.pooled(), sampling.draws, random), SamplerResult):
        return result, notes
    raise OutliveError(
        f"NUTS failed its checks twice for {name} ({result}), so there is no posterior to report. Give"
        " tighter priors, ask for more draws, or choose a simpler model."
    )
