"""The arms of a comparison: the sets of rows that each get a Kaplan–Meier curve and a curve per model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import TypeVar

import numpy as np
import pandas as pd

from outlive.arguments import horizon_or_default
from outlive.arrays import Ints, split_by_code
from outlive.data.profiles import Profiles
from outlive.data.roles import is_arm_name, is_control, names_endpoints, names_groups
from outlive.data.sample import Sample
from outlive.errors import OutliveError, listing, unknown
from outlive.estimation.estimate import Estimate, needs_rows, with_rows
from outlive.estimation.fitted import FittedModel
from outlive.estimation.nonparametric.kaplan_meier import emptied_early
from outlive.estimation.nonparametric.smooth_hazard import FEW_AT_RISK
from outlive.estimation.nonparametric.step_estimate import StepEstimate
from outlive.estimation.nonparametric.turnbull import empirical
from outlive.estimation.nonparametric.windows import within
from outlive.formula.values import Labels, normalise_label
from outlive.formula.values import label as value_label
from outlive.selection.grouped import GroupedRanking
from outlive.selection.ranking import Candidate, Ranking


@dataclass(frozen=True, eq=False)
class Arm:
    """One `by` group in one combination of the formula's categories. `values` has its level of each."""

    label: str
    ranking: Ranking = field(repr=False)
    values: Mapping[str, object]

    @property
    def candidates(self) -> list[Candidate]:
        """The candidates that have a curve, best first and degenerate ones last."""
        return [each for each in self.ranking.ordered if each.fit is not None]

    def profile_of(self, candidate: Candidate) -> Profiles:
        """The arm's categories in a candidate's own covariates, with the others at their mean."""
        profiles = fit_of(candidate).default_profiles
        matching = [j for j, levels in enumerate(_levels(profiles)) if levels.items() <= self.values.items()]
        if len(matching) != 1:
            raise needs_rows(f"Matching the categories of {candidate.model} with those of the other models")
        return profiles.take(np.array(matching))


@dataclass(frozen=True, eq=False)
class SampleArm(Arm):
    """An arm with its rows.

    `places` says where they are in each sample that the group's candidates were fitted to. There is more than
    one only among fits that were made apart, and `source` is the one that defines the arms. Its observed curve
    describes those who reach `start` and fail by `stop`, which are the same in arms that are set against each other.
    """

    source: Sample = field(repr=False)
    places: Mapping[Sample, Ints] = field(repr=False)
    start: float = 0.0
    stop: float = inf

    @cached_property
    def sample(self) -> Sample:
        """The arm's rows."""
        return self._within(self.source)

    @cached_property
    def empirical(self) -> StepEstimate:
        """The Kaplan–Meier estimate or, for intervals and right truncation, Turnbull's."""
        return empirical(within(self.sample, self.start, self.stop))

    @property
    def emptied(self) -> list[str]:
        """A note if that estimate falls to 0 before everyone has entered."""
        return list(
            emptied_early(self.empirical.at_risk.outcome, self.empirical.times, self.empirical.values)
        )

    @cached_property
    def profile(self) -> Profiles:
        """The arm's categories, with other covariates at their mean in the whole group."""
        return self._profile(self.source)

    def sample_of(self, candidate: Candidate) -> Sample:
        """The arm's rows with a candidate's own covariates."""
        whole = estimate_of(candidate).model.sample
        return self.sample if whole is self.source else self._within(whole)

    def profile_of(self, candidate: Candidate) -> Profiles:
        """`profile` in a candidate's own covariates. A category that arms ignore is at its commonest."""
        whole = estimate_of(candidate).model.sample
        return self.profile if whole is self.source else self._profile(whole)

    def _within(self, whole: Sample) -> Sample:
        rows = self.places[whole]
        return whole if len(rows) == len(whole) else whole.take(rows)

    def _profile(self, whole: Sample) -> Profiles:
        commonest = np.bincount(whole.groups().codes[self.places[whole]]).argmax()
        return whole.default_profiles.take(np.array([commonest]))


AnyArm = TypeVar("AnyArm", bound=Arm)


def all_arms(study: GroupedRanking) -> list[SampleArm]:
    """Each fitted group's arms, in order. A group that failed has none.

    >>> import outlive as ol
    >>> study = ol.compare("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), "weibull").study
    >>> [arm.label for arm in all_arms(study)]
    ['Good', 'Medium', 'Poor']
    """
    return on_common_windows(
        study, [arm for ranking in fitted_rankings(study) for arm in _arms_of(study, ranking)]
    )


def modelled_arms(study: GroupedRanking) -> Sequence[Arm]:
    """`all_arms` or, for saved models, the same arms without their rows."""
    rankings = modelled_rankings(study)
    if all(ranking.sample for ranking in rankings):
        return all_arms(study)
    widest = {
        r: max((each.fit.default_profiles for each in r.candidates if each.fit), key=len) for r in rankings
    }
    return [arm for ranking, profiles in widest.items() for arm in _arms_at(study, ranking, profiles)]


def on_common_windows(study: GroupedRanking, members: Sequence[SampleArm]) -> list[SampleArm]:
    """Each arm from the time when all its rivals have entered, and up to the first of their truncations.

    From its own earliest entry, an arm that enters later would seem to live longer.
    """

    def window(rivals: Sequence[SampleArm]) -> tuple[float, float]:
        outcomes = [arm.sample.outcome for arm in rivals]
        start = max(0.0 if each.entry is None else float(each.entry.min()) for each in outcomes)
        return start, min(
            inf if each.truncation is None else float(each.truncation.max()) for each in outcomes
        )

    windows = {arm: window([arm]) for arm in members}
    for rivals in rival_arms(study, members)[1]:
        start, stop = window(rivals)
        outcomes = [arm.sample.outcome for arm in rivals]
        if all(((each.lower > start) & (each.upper <= stop)).any() for each in outcomes):
            windows |= dict.fromkeys(rivals, (start, stop))
    return [replace(arm, start=windows[arm][0], stop=windows[arm][1]) for arm in members]


def rival_arms(study: GroupedRanking, members: Sequence[AnyArm]) -> tuple[str | None, list[list[AnyArm]]]:
    """The column that is taken for the treatment, and each set of arms that differ in it alone, comparator first.

    The comparator is the level named in `reference`, or else one that is named like a control, or else the first.
    """
    levels: dict[str, dict[object, None]] = defaultdict(dict)
    for arm in members:
        for name, value in arm.values.items():
            levels[name][value] = None
    named = {normalise_label(name): level for name, level in study.reference.items()}
    categories = [name for name in levels if name not in study.by]
    columns = [
        name
        for name in (*categories, *study.by[::-1])
        if len(levels[name]) > 1
        and name not in study.endpoints
        and (normalise_label(name) in named or not names_endpoints(name, levels[name]))
    ]
    if not columns:
        return None, []

    def likeness(name: str) -> tuple[int, ...]:
        """How like the treatment a column is, the strongest sign first."""
        is_named = normalise_label(name) in named
        controlled = any(map(is_control, levels[name]))
        return is_named and name in study.by, is_arm_name(name), controlled, is_named, names_groups(name)

    treatment = max(columns, key=likeness)

    def precedence(arm: Arm) -> tuple[bool, bool]:
        level = arm.values[treatment]
        return not (
            normalise_label(treatment) in named
            and normalise_label(named[normalise_label(treatment)]) == normalise_label(level)
        ), not is_control(level)

    sets = defaultdict(list)
    for arm in (arm for arm in members if treatment in arm.values):
        sets[tuple(pair for pair in arm.values.items() if pair[0] != treatment)].append(arm)
    comparators = [(min(rivals, key=precedence), rivals) for rivals in sets.values() if len(rivals) > 1]
    ordered = [[first, *(arm for arm in rivals if arm is not first)] for first, rivals in comparators]
    return treatment if ordered else None, ordered


def _arms_of(study: GroupedRanking, ranking: Ranking) -> list[SampleArm]:
    """One group's arms. Among fits with different covariates, the one with the most categories decides."""
    if ranking.sample is None:
        return []
    group = dict(zip(study.by, ranking.key, strict=True))
    samples = [ranking.sample, *(each.estimate.model.sample for each in ranking.candidates if each.estimate)]
    groups = {sample: sample.groups() for sample in dict.fromkeys(samples)}
    source = max(groups, key=lambda sample: len(groups[sample].names))
    matched = {sample: _matched(sample, own, source, groups[source]) for sample, own in groups.items()}
    codes, names = {sample: own for sample, own in matched.items() if own is not None}, groups[source].names
    if len(names) == 1 or len(codes) < len(groups):
        return [
            SampleArm(
                ranking.label or "All",
                ranking,
                group,
                source,
                {each: np.arange(len(each)) for each in groups},
            )
        ]
    rows = {sample: split_by_code(own) for sample, own in codes.items()}
    return [
        SampleArm(arm.label, ranking, arm.values, source, {sample: own[code] for sample, own in rows.items()})
        for code, arm in enumerate(_arms_at(study, ranking, source.default_profiles))
    ]


def _arms_at(study: GroupedRanking, ranking: Ranking, profiles: Profiles) -> list[Arm]:
    """An arm for each of a group's default profiles."""
    group = dict(zip(study.by, ranking.key, strict=True))
    if len(profiles) == 1:
        return [Arm(ranking.label or "All", ranking, group)]
    prefix, pairs = (
        f"{ranking.label}: " if ranking.label else "",
        zip(profiles.names, _levels(profiles), strict=True),
    )
    return [Arm(prefix + name, ranking, group | levels) for name, levels in pairs]


def _levels(profiles: Profiles) -> list[dict[str, object]]:
    """Each profile's values of the columns that tell them apart."""
    varying = {str(name): column.tolist() for name, column in profiles.frame.items() if column.nunique() > 1}
    return [{name: values[row] for name, values in varying.items()} for row in range(len(profiles))]


def _matched(sample: Sample, own: Labels, source: Sample, wanted: Labels) -> Ints | None:
    """The arm of each of a sample's rows, unless they are in another order and nothing identifies them."""
    mine, theirs = sample.outcome, source.outcome
    if sorted(own.names) == sorted(wanted.names):
        position = {name: code for code, name in enumerate(wanted.names)}
        codes: Ints = np.array([position[name] for name in own.names])[own.codes]
        order, other = np.lexsort([mine.lower, codes]), np.lexsort([theirs.lower, wanted.codes])
        if np.array_equal(mine.lower[order], theirs.lower[other]):
            return codes
    if np.array_equal(mine.lower, theirs.lower) and np.array_equal(mine.upper, theirs.upper):
        return wanted.codes
    if len(sample) != len(source) or sample.design.variables or sample.ancillary or sample.background:
        return None
    codes = np.empty_like(wanted.codes)
    codes[np.lexsort([mine.upper, mine.lower])] = wanted.codes[np.lexsort([theirs.upper, theirs.lower])]
    return codes


def fit_of(candidate: Candidate) -> FittedModel:
    """A candidate's fit. Refuse one that failed."""
    if candidate.fit is None:
        raise OutliveError(
            f"{candidate.model} has no parametric curve. {' '.join(candidate.notes) or 'Use ol.compare.'}"
        )
    return candidate.fit


def estimate_of(candidate: Candidate) -> Estimate:
    """A candidate's fit with its rows."""
    return with_rows(fit_of(candidate), "This")


def modelled_rankings(study: GroupedRanking) -> list[Ranking]:
    """The groups that have fits, with or without their rows. Refuse a comparison that has no parametric curves."""
    rankings = [ranking for ranking in study.rankings if ranking.data is not None]
    if not rankings:
        raise OutliveError(
            study.rankings[0].reason
            or "Published log-likelihoods come without data or curves. Fit the models with ol.compare."
        )
    if any(each.fit is None and each.status != "failed" for r in rankings for each in r.candidates):
        raise OutliveError("A Cox model has no parametric curve. Fit parametric models with ol.compare.")
    return rankings


def fitted_rankings(study: GroupedRanking) -> list[Ranking]:
    """Those groups, for what sets their curves against the data."""
    rankings = modelled_rankings(study)
    if any(ranking.sample is None for ranking in rankings):
        raise needs_rows("Setting curves against the data", "Compare the models on the data again.")
    return rankings


def longest_follow_up(study: GroupedRanking) -> float:
    """The longest follow-up in any fitted group."""
    return max(ranking.data.follow_up for ranking in modelled_rankings(study) if ranking.data)


def horizon_of(study: GroupedRanking, given: float | None = None) -> float:
    """The time to extrapolate to: as given, or else five times the longest follow-up."""
    return horizon_or_default(given, longest_follow_up(study))


def find_arm(arm: object, labels: Sequence[str], kind: str) -> str:
    """An arm by its label or, for one such as "dose=10", by its value alone."""
    found = [a for a in labels if a == str(arm)] or [
        a for a in labels if a.partition("=")[2] == value_label(arm)
    ]
    if len(found) != 1:
        raise unknown(kind, arm, labels)
    return found[0]


def label_listing(labels: Iterable[str]) -> str:
    """Groups or arms as prose, in brackets if their labels have commas of their own.

    >>> label_listing(["A", "B"]), label_listing(["x=1, y=A", "x=2, y=A"])
    ('A and B', '(x=1, y=A) and (x=2, y=A)')
    """
    return listing(f"({label})" if "," in label else label for label in labels)


def keyed_table(
    study: GroupedRanking, columns: Sequence[str], rows: Sequence[tuple[Ranking, Sequence[object]]]
) -> pd.DataFrame:
    """Rows of values, each after its group's `by` columns."""
    by = [f"{name} (by)" if name in columns else name for name in study.by]
    return pd.DataFrame([[*ranking.key, *row] for ranking, row in rows], columns=[*by, *columns])


MOST_ARMS = 24


def shown_arms(study: GroupedRanking) -> tuple[list[SampleArm], bool]:
    """The arms, and whether the formula's categories were too many and so were pooled in each group."""
    members = all_arms(study)
    groups = {arm.ranking: arm for arm in members}
    if len(members) <= max(MOST_ARMS, len(groups)):
        return members, False
    return on_common_windows(study, [_whole(study, arm) for arm in groups.values()]), True


def _whole(study: GroupedRanking, arm: SampleArm) -> SampleArm:
    places = {sample: np.arange(len(sample)) for sample in arm.places}
    group = {name: arm.values[name] for name in study.by}
    return SampleArm(arm.ranking.label or "All", arm.ranking, group, arm.source, places)


def sparse_spans(arm: SampleArm) -> list[tuple[float, float]]:
    """The stretches of follow-up during which fewer than ten are at risk."""
    edges = np.linspace(arm.start, arm.empirical.end, 1001)
    sparse = arm.empirical.at_risk.people((edges[1:] + edges[:-1]) / 2) < FEW_AT_RISK
    changes = edges[np.flatnonzero(np.diff(np.r_[False, sparse, False]))].tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
