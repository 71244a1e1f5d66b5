"""From a maximum-likelihood estimate to a posterior."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import NamedTuple, TypedDict

import numpy as np
from scipy import special

from outlive.arguments import whole_number
from outlive.arrays import Floats
from outlive.data.sample import Sample
from outlive.errors import Option, OutliveError, listing, numerical_failures, unknown
from outlive.estimation.bayes import nuts
from outlive.estimation.bayes.criteria import posterior_criteria
from outlive.estimation.bayes.importance import ImportanceSampler, SamplerResult, arviz_stats, sampler_stream
from outlive.estimation.bayes.likelihood_draws import half_events
from outlive.estimation.bayes.log_posterior import LogPosterior
from outlive.estimation.bayes.priors import Evidence, Prior
from outlive.estimation.estimate import Estimate
from outlive.estimation.fitted import Posterior
from outlive.estimation.model import SampleModel
from outlive.families.family import Link
from outlive.seeds import random_stream

FEWEST_DRAWS, MOST_DRAWS = 1000, 200_000


class SamplingOptions(TypedDict, total=False):
    """The options of `fit` and `compare` that concern the posterior."""

    priors: Mapping[str, Prior] | None
    evidence: Evidence | Sequence[Evidence] | None
    draws: int | None
    seed: int | None


@dataclass(frozen=True)
class Sampling:
    """`method` is "bayes" or "hmc"."""

    method: str
    priors: Mapping[str, Prior] = field(default_factory=dict)
    evidence: Evidence | Sequence[Evidence] = ()
    draws: int = 4000
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.priors, Mapping) or not all(
            isinstance(p, Prior) for p in self.priors.values()
        ):
            raise OutliveError(
                'priors must be a dict such as {"shape": ol.LogNormal(0, 0.5)}. Each is an ol.Normal,'
                " ol.LogNormal, ol.Gamma, ol.Beta or ol.Uniform."
            )
        if not all(isinstance(each, Evidence) for each in self.outside):
            raise OutliveError("evidence must be an ol.Belief, an ol.Registry or a list of them.")
        whole_number(self.draws, "draws", FEWEST_DRAWS, MOST_DRAWS)
        whole_number(self.seed, "seed", 0)
        # Copies, so that a later refit is not changed by what the user has since done with the originals.
        object.__setattr__(self, "priors", dict(self.priors))
        object.__setattr__(self, "evidence", tuple(self.outside))

    @property
    def outside(self) -> Sequence[Evidence]:
        """Each piece of outside evidence."""
        return self.evidence if isinstance(self.evidence, Sequence) else [self.evidence]

    def for_group(self, group: Mapping[str, object]) -> "Sampling":
        """With only the evidence about one group, given its value of each `by` column."""
        return replace(self, evidence=[own for each in self.outside if (own := each.for_group(group))])

    def check(self, models: Sequence[SampleModel]) -> None:
        """Refuse what suits none of the models of one sample, before any is fitted."""
        names = dict.fromkeys(model.names[index] for model in models for index in model.shown)
        for name in self.priors:
            if name not in names:
                raise unknown("parameter", name, names)
        self.records(models[0].sample)

    def records(self, sample: Sample) -> list[Sample]:
        """The outside evidence as records, for a sample that can have a posterior."""
        if sample.robust:
            raise OutliveError(
                "A posterior takes no weights or cluster: it would treat the rows as independent patients, and"
                " its intervals would be wrong. Use ",
                Option("method", "mle"),
                ", or ",
                Option("counts"),
                " for identical rows.",
            )
        return [each.records(sample) for each in self.outside]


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
    with np.errstate(all="ignore"), numerical_failures(model.family.name):
        has_own_prior = any(model.names[index] in sampling.priors for index in estimate.unbounded)
        halves = [] if has_own_prior else half_events(model.sample, estimate.without_hazard)
        evidence, regular = sampling.records(model.sample) + halves, estimate.status == "converged"
        target = LogPosterior(model, estimate.coefficients, regular, sampling.priors, evidence)
        drawn, notes = _sample(target, sampling, sampler)
        values, doubts = posterior_criteria(target, drawn)
        # Shuffled again only within each thousand, so that the ones that predictions use are free of the unit.
        runs = np.split(sampler.permutation(len(drawn.points)), range(1000, len(drawn.points), 1000))
        shuffler = random_stream(estimate.seed, sampling.seed)
        order = np.concatenate([shuffler.permutation(run) for run in runs])
        draws = target.coordinates.outward(drawn.points[order])[0].copy()
    priors = target.coordinates.priors()
    description = (
        f"Priors: {'; '.join(dict.fromkeys(priors.values()))}",
        *(
            ["A level without events is given half of one, which is Jeffreys' prior for its rate"]
            if halves
            else []
        ),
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
        raise OutliveError(Option("method", "hmc"), f" needs nutpie. {nuts.INSTALL}")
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


class Marginal(NamedTuple):
    """The density on a grid, with the median and the 95% interval."""

    grid: Floats
    density: Floats
    median: float
    lower: float
    upper: float


def is_long_tailed(draws: Floats, link: Link) -> bool:
    """Whether a positive parameter ranges so widely that a few draws decide its mean."""
    return link is Link.LOG and not (draws / draws.max()).std() < 2 * (draws / draws.max()).mean()


def marginal(draws: Floats) -> Marginal:
    """A kernel estimate over all but the outermost draws, which would squash the rest of a long tail."""
    least, lower, upper, most = np.quantile(draws, [0.002, 0.025, 0.975, 0.998])
    inside = draws[(draws >= least) & (draws <= most)]
    grid, density, _ = arviz_stats().kde((inside - least) / (most - least), bw="silverman", bw_fct=1.3)
    share = len(inside) / len(draws) / (most - least)
    return Marginal(least + grid * (most - least), density * share, float(np.median(draws)), lower, upper)
