"""The result of `compare`, `rank` and `rank_logliks`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import pandas as pd

from outlive.api.adequacy import Adequacy
from outlive.api.averaging import Averaging
from outlive.api.figures import Figures
from outlive.api.reporting import Reporting
from outlive.api.workbook import Exporting
from outlive.errors import OutliveError, listing, unknown
from outlive.output.printed import study_summary
from outlive.output.summary import Printable, Summary
from outlive.selection.grouped import GroupedRanking
from outlive.selection.ranking import Ranking, verdict

Member = TypeVar("Member")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Averaging, Adequacy, Figures, Reporting, Exporting, Printable, Generic[Member]):
    """Ranked models. `members` holds each group's fits by name, without the failed ones."""

    study: GroupedRanking
    members: Sequence[Mapping[str, Member]]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group and model, best first."""
        return self.study.table()

    @property
    def notes(self) -> tuple[str, ...]:
        """Notes on the data, then how clear each ranking is, as plain sentences."""
        verdicts = (
            f"{ranking.label}: {sentence}" if self.study.by else sentence
            for ranking in self.study.rankings
            for sentence in verdict(ranking)
        )
        return (*self.study.notes, *verdicts)

    @property
    def groups(self) -> Mapping[object, "Comparison[Member]"]:
        """Each group's own comparison, by its value of `by`, or by a tuple of values for several columns."""
        pairs = zip(self.study.rankings, self.members, strict=True) if self.study.by else ()
        return _Groups(
            (r.key if len(r.key) > 1 else r.key[0], Comparison(self._study_of(r), [members]))
            for r, members in pairs
        )

    def _study_of(self, ranking: Ranking) -> GroupedRanking:
        return replace(self.study, rankings=(replace(ranking, key=()),), by=(), endpoints=(), subjects=None)

    @property
    def best(self) -> Member:
        """The fit that is ranked first. That does not make it adequate: see `check`."""
        return self[self._only.best.model]

    @property
    def fits(self) -> dict[str, Member]:
        """Every fit that did not fail, best first."""
        return {each.model: self[each.model] for each in self._only.ordered if each.status != "failed"}

    def __getitem__(self, model: str) -> Member:
        candidate = self._only.find(model)
        if candidate.status == "failed":
            raise OutliveError(f"{candidate.model} failed. {' '.join(candidate.notes)}")
        return self.members[0][candidate.model]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    @property
    def _only(self) -> Ranking:
        if len(self.study.rankings) > 1:
            first = next(iter(self.groups))
            raise OutliveError(
                f"Each group of {listing(self.study.by)} has its own fits. Pick one first, as in .groups[{first!r}]."
            )
        return self.study.rankings[0]

    def summary(self, full: bool = False) -> Summary:
        """The tables and what they say. Past 12 groups, a line for each unless `full`."""
        return study_summary(self.study, full=full)


class _Groups(dict[object, Comparison[Member]]):
    """A dict that answers a wrong key with the nearest group."""

    def __missing__(self, key: object) -> Comparison[Member]:
        raise unknown("group", key, map(str, self))
