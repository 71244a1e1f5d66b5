"""How a posterior is to be sampled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

from outlive.arguments import whole_number
from outlive.data.sample import Sample
from outlive.errors import OutliveError, unknown
from outlive.estimation.bayes.evidence import Evidence
from outlive.estimation.bayes.priors import Prior
from outlive.estimation.model import SampleModel
from outlive.estimation.sandwich import needs_sandwich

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
        if needs_sandwich(sample):
            raise OutliveError(
                "A posterior takes no weights or cluster: it would treat the rows as independent patients,"
                ' and its intervals would be wrong. Use method="mle", or counts= for identical rows.'
            )
        return [each.records(sample) for each in self.outside]
