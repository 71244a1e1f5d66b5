"""The arms of a comparison: the sets of rows that each get a Kaplan–Meier curve and a curve per model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

import numpy as np
import pandas as pd

from outlive.arguments import horizon_or_default
from outlive.arrays import Ints
from outlive.data.profiles import Profiles
from outlive.data.roles import is_arm_name, is_control
from outlive.data.sample import Sample
from outlive.errors import OutliveError, listing, unknown
from outlive.estimation.estimate import Estimate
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
    """One `by` group's rows in one combination of the formula's categories.

    `places` says where those rows are in each sample that the group's candidates were fitted to. There is
    more than one only among fits that were made apart, and `source` is the one that defines the arms. `values`
    has the arm's level of each `by` column and category. Its observed curve describes those who reach `start`
    and fail by `stop`, which are the same in arms that are set against each other.
    """

    label: str
    ranking: Ranking = field(repr=False)
    source: Sample = field(repr=False)
    places: Mapping[Sample, Ints] = field(repr=False)
    values: Mapping[str, object]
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

    @property
    def candidates(self) -> list[Candidate]:
        """The candidates that have a curve, best first and boundary fits last."""
        return [each for each in self.ranking.ordered if each.estimate is not None]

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
        return whole.default_profiles().take(np.array([commonest]))


def all_arms(study: GroupedRanking) -> list[Arm]:
    """Each fitted group's arms, in order. A group that failed has none.

    >>> import outlive as ol
    >>> study = ol.compare("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), "weibull").study
    >>> [arm.label for arm in all_arms(study)]
    ['Good', 'Medium', 'Poor']
    """
    return on_common_windows(
        study, [arm for ranking in fitted_rankings(study) for arm in _arms_of(study, ranking)]
    )


def on_common_windows(study: GroupedRanking, members: Sequence[Arm]) -> list[Arm]:
    """Each arm from the time when all its rivals have entered, and up to the first of their truncations.

    From its own earliest entry, an arm that enters later would seem to live longer.
    """

    def window(rivals: Sequence[Arm]) -> tuple[float, float]:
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


def rival_arms(study: GroupedRanking, members: Sequence[Arm]) -> tuple[str | None, list[list[Arm]]]:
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
        if len(levels[name]) > 1 and name not in study.endpoints
    ]
    if not columns:
        return None, []
    treatment = max(
        columns,
        key=lambda name: (
            name in study.by and normalise_label(name) in named,
            any(map(is_control, levels[name])),
            is_arm_name(name),
            normalise_label(name) in named,
        ),
    )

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


def _arms_of(study: GroupedRanking, ranking: Ranking) -> list[Arm]:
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
            Arm(
                ranking.label or "All",
                ranking,
                source,
                {each: np.arange(len(each)) for each in groups},
                group,
            )
        ]
    rows = {sample: _split(own) for sample, own in codes.items()}
    profiles = source.default_profiles().frame
    levels = [
        {str(n): v for n, v in row.items()}
        for row in profiles.loc[:, profiles.nunique() > 1].to_dict("records")
    ]
    prefix = f"{ranking.label}: " if ranking.label else ""
    return [
        Arm(
            prefix + name,
            ranking,
            source,
            {sample: own[code] for sample, own in rows.items()},
            group | levels[code],
        )
        for code, name in enumerate(names)
    ]


def _split(codes: Ints) -> Sequence[Ints]:
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])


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


def estimate_of(candidate: Candidate) -> Estimate:
    """A candidate's fit. Refuse one that failed."""
    if candidate.estimate is None:
        raise OutliveError(f"{candidate.model} has no fitted curve. {' '.join(candidate.notes)}")
    return candidate.estimate


def fitted_rankings(study: GroupedRanking) -> list[Ranking]:
    """The groups that have data. Refuse a comparison that has no parametric curves."""
    rankings = [ranking for ranking in study.rankings if ranking.sample is not None]
    if not rankings:
        raise OutliveError(
            study.rankings[0].reason
            or "Published log-likelihoods come without data or curves. Fit the models with ol.compare."
        )
    if any(each.estimate is None and each.status != "failed" for r in rankings for each in r.candidates):
        raise OutliveError("A Cox model has no parametric curve. Fit parametric models with ol.compare.")
    return rankings


def longest_follow_up(study: GroupedRanking) -> float:
    """The longest follow-up in any fitted group."""
    return max(ranking.sample.outcome.follow_up for ranking in fitted_rankings(study) if ranking.sample)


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


def shown_arms(study: GroupedRanking) -> tuple[list[Arm], bool]:
    """The arms, and whether the formula's categories were too many and so were pooled in each group."""
    members = all_arms(study)
    groups = {arm.ranking: arm for arm in members}
    if len(members) <= max(MOST_ARMS, len(groups)):
        return members, False
    return on_common_windows(study, [_whole(study, arm) for arm in groups.values()]), True


def _whole(study: GroupedRanking, arm: Arm) -> Arm:
    places = {sample: np.arange(len(sample)) for sample in arm.places}
    return Arm(
        arm.ranking.label or "All",
        arm.ranking,
        arm.source,
        places,
        {name: arm.values[name] for name in study.by},
    )


def sparse_spans(arm: Arm) -> list[tuple[float, float]]:
    """The stretches of follow-up during which fewer than ten are at risk."""
    edges = np.linspace(arm.start, arm.empirical.end, 1001)
    sparse = arm.empirical.at_risk.people((edges[1:] + edges[:-1]) / 2) < FEW_AT_RISK
    changes = edges[np.flatnonzero(np.diff(np.r_[False, sparse, False]))].tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
