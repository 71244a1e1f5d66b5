"""The models that each arm's endpoint could rest on, and the comparisons in which they were ranked."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from typing import NamedTuple

from outlive.appraisal.steps import Fitted, MeanOf, Step, steps_of
from outlive.curves.draws import Draws
from outlive.curves.fitted import fitted_curve
from outlive.data.profiles import Profiles
from outlive.data.sample import Sample
from outlive.estimation.fitted import FittedModel
from outlive.selection.arms import fit_of
from outlive.selection.averaging import averaged, model_weights
from outlive.selection.grouped import GroupedRanking
from outlive.selection.ranking import Candidate, Ranking

AVERAGE, JOINT = "average", " (joint)"


@dataclass(frozen=True, eq=False)
class EndpointEvidence:
    """A comparison that is about the `endpoint` with this key, if any, and outside estimates to set beside it."""

    label: str
    study: GroupedRanking
    endpoint: str | None = None
    external: object = None
    averaged: Collection[str] | None = None
    """The models that an average is over, by default all that are ranked."""
    notes: tuple[str, ...] = ()


class ModelOption(NamedTuple):
    """An entry of a drop-down. An average has a `ranking`, but no `candidate`."""

    name: str
    model: Step
    ranking: Ranking | None = None
    candidate: Candidate | None = None


@dataclass(frozen=True, eq=False)
class Alternatives:
    """A ranking's models for one arm. `suffix` tells them from another ranking's, and `draws` makes a fit's."""

    ranking: Ranking
    profile: Callable[[Candidate], Profiles | Sample]
    draws: Callable[[FittedModel], Draws]
    suffix: str = ""
    averaged: Collection[str] | None = None

    @cached_property
    def options(self) -> list[ModelOption]:
        """The ranked models, best first, and then their average by the weights of the criterion."""
        ranked = [each for each in self.ranking.ordered if each.ranked]
        curves = {each.model: fitted_curve(self.draws(fit_of(each)), self.profile(each)) for each in ranked}
        options = [
            ModelOption(each.model + self.suffix, steps_of(curves[each.model]), self.ranking, each)
            for each in ranked
        ]
        if len(curves.keys() & (self.averaged or curves)) > 1 and AVERAGE not in curves:
            weights = model_weights(self.ranking.only(self.averaged or curves))
            average = averaged([curves[model] for model in weights], list(weights.values()))
            options.append(ModelOption(AVERAGE + self.suffix, steps_of(average), self.ranking))
        return options


def ranked_in(
    model: Step, evidence: Sequence[EndpointEvidence]
) -> Iterator[tuple[EndpointEvidence, Ranking, Candidate | None]]:
    """Where a model was ranked, or where the members of an average all were."""
    members = model.members if isinstance(model, MeanOf) else (model,)
    if not all(isinstance(each, Fitted) for each in members):
        return
    fits = [each.draws.fit for each in members if isinstance(each, Fitted)]
    for each in evidence:
        for ranking in each.study.rankings:
            found = [
                next((c for c in ranking.ranked if c.fit and _is_same(c.fit, fit)), None) for fit in fits
            ]
            if all(found):
                yield each, ranking, None if isinstance(model, MeanOf) else found[0]


def _is_same(one: FittedModel, other: FittedModel) -> bool:
    """Whether they are one fit, though it may have been made twice, saved or bootstrapped."""
    return one.identity == other.identity or (
        (one.data.formula, one.model.family) == (other.data.formula, other.model.family)
        and isclose(one.loglik, other.loglik, rel_tol=1e-9)
        and (one.posterior is None) == (other.posterior is None)
    )


def model_name(model: Step) -> str:
    """What a model is called where no comparison names it."""
    if isinstance(model, Fitted):
        return model.draws.fit.model.family.name
    return AVERAGE if isinstance(model, MeanOf) else "tabulated"
