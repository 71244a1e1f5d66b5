"""A multi-state model: a curve for each transition, under a forward clock or one that resets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from outlive.arrays import Bools, Floats
from outlive.curves.adjusted import Constraints, Delayed, MaxHazard, Scaled
from outlive.curves.cohort import Cohort, Expected, LifeTableHazards, needed_unit
from outlive.curves.curve import CurveDraws
from outlive.curves.hazards import Hazards, ZeroHazard, chunks, merged
from outlive.data.clocks import CLOCKS
from outlive.errors import OutliveError, listing
from outlive.states.forward import (
    Markov,
    Move,
    graded_grid,
    halved,
    refined,
    remembered,
    rough_times,
    running_integral,
    state_order,
)
from outlive.states.reset import SemiMarkov
from outlive.states.states import StateModel, check_names, is_death, labelled_notes, paired
from outlive.states.survival import StateSurvival

MOST_TRANSITIONS = 30
_EARLIEST = 1 / 500
"""The share of a horizon that an area first tries as one step. Under a reset clock, early times need more grids."""
_AGREEMENT = 1e-5
"""As a share of the time lived. Where Simpson's rule on a step and on its halves agree so, the latter is far closer."""
_CYCLES_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class MultiState(StateModel):
    """`transitions` has the curve of each move between two `states`. The first state is where patients begin.

    Everyone is in `start` at `time`, having entered it at `entered`. A `cohort` is a floor on the hazard of death.
    """

    states: tuple[str, ...]
    transitions: Mapping[Move, CurveDraws]
    reset: bool
    cohort: Cohort | None = None
    start: int = 0
    time: float = 0.0
    entered: float = 0.0

    @classmethod
    def of(cls, curves: Mapping[tuple[str, str], CurveDraws], clock: str | None) -> "MultiState":
        """Refuse a structure, or a clock, that leaves any doubt."""
        if len(curves) > MOST_TRANSITIONS:
            raise OutliveError(f"The limit is {MOST_TRANSITIONS} transitions, not {len(curves):,}.")
        names = list(dict.fromkeys([*(source for source, _ in curves), *(target for _, target in curves)]))
        check_names(names)
        if same := [source for source, target in curves if source == target]:
            raise OutliveError(f"A transition needs two different states, not {same[0]} twice.")
        firsts = [name for name in names if all(name != target for _, target in curves)] or names[:1]
        if len(firsts) > 1:
            raise OutliveError(
                f"Nothing leads to {listing(firsts)}, but patients begin in one state. Check their spelling."
            )
        order = state_order([(names.index(source), names.index(target)) for source, target in curves])
        ordered = list(dict.fromkeys([*firsts, *(names if order is None else (names[j] for j in order))]))
        # Absorbing states come last, in the order in which they were given.
        left = [name for name in ordered if any(name == source for source, _ in curves)]
        states = (*left, *(name for name in names if name not in left))
        moves = {
            (states.index(source), states.index(target)): curve for (source, target), curve in curves.items()
        }
        made = cls(
            states, dict(sorted(moves.items(), key=lambda pair: pair[0])), clock == "reset" and len(left) > 1
        )
        made._check(clock, order is None)
        return paired([made])[0]

    def _check(self, clock: str | None, loops: bool) -> None:
        if clock not in CLOCKS and (clock is not None or len(self.living) > 1):
            raise OutliveError(
                'Give clock="forward" if every curve is in time from the start, as from Surv(start, stop, event), or'
                ' clock="reset" if each is in time since its state was entered, as from Surv(duration, event).'
            )
        if loops and self.reset:
            raise OutliveError(
                'These transitions make a loop, which needs clock="forward". Under a reset clock, no state may be'
                " entered twice."
            )
        if apart := set(self.living) - {source for source, _ in self._reachable}:
            raise OutliveError(
                f"Patients begin in {self.states[0]}, and never reach"
                f" {listing([self.states[j] for j in sorted(apart)], last='or')}. Check their spelling."
            )
        for (source, _), curve in self.transitions.items():
            if curve.relative:
                raise OutliveError(
                    "A transition needs its whole hazard, and not relative survival. Call all_cause() first."
                )
            if self.reset and source and _has_life_table(curve.estimate):
                raise OutliveError(
                    f"The clock of {self.states[source]} resets, so a life table in its curve would make patients young"
                    " again. Leave it out, and call floor() on the states, which goes by attained age."
                )
            entries = [each.draws.fit.data.first_entry for each in curve.sources.values()]
            if self.reset and source and all(entries):
                raise OutliveError(
                    f"The curve out of {self.states[source]} was fitted with late entry, as for a forward clock. For a"
                    ' reset clock, fit Surv(duration, event). Otherwise give clock="forward".'
                )

    @property
    def names(self) -> tuple[str, ...]:
        return self.states

    @property
    def living(self) -> list[int]:
        """The states that can be left."""
        return sorted({source for source, _ in self.transitions})

    @property
    def is_illness_death(self) -> bool:
        """Whether it has three states in a line, and perhaps a move from the first to the last."""
        return len(self.states) == 3 and self.transitions.keys() - {(0, 2)} == {(0, 1), (1, 2)}

    @property
    def curves(self) -> Mapping[str, CurveDraws]:
        return {self._name(move): curve for move, curve in self.transitions.items()}

    def _name(self, move: Move) -> str:
        return f"From {self.states[move[0]]!r} to {self.states[move[1]]!r}"

    def with_curves(self, curves: Mapping[str, CurveDraws]) -> Self:
        return replace(self, transitions={move: curves[self._name(move)] for move in self.transitions})

    @cached_property
    def dead(self) -> int:
        """The state of death: the one that cannot be left or, of several, the one that is named so."""
        absorbing = list(range(len(self.living), len(self.states)))
        named = [j for j in absorbing if len(absorbing) == 1 or is_death(self.states[j])]
        if len(named) != 1:
            raise OutliveError(
                'A floor needs one state of death, which cannot be left, named "dead" or "death". With several'
                " causes of death, floor the curve of the one that the population shares."
            )
        return named[0]

    def floor(self, cohort: Cohort) -> Self:
        if self.cohort is not None and self.cohort.key != cohort.key:
            raise OutliveError(f"These states have the floor of {self.cohort} already.")
        if self.reset and any(
            move[0] and move[1] == self.dead and each.estimate.has_steps
            for move, each in self.transitions.items()
        ):
            raise OutliveError(
                "Under a reset clock, a floor cannot go with a Kaplan–Meier curve of death after the first move."
            )
        unit = needed_unit("A life table", self.joint.unit, cohort.unit)
        curves = {move: curve.in_unit(unit) for move, curve in self.transitions.items()}
        for state in self.living:
            nobody = replace(
                self.joint.in_unit(unit),
                estimate=ZeroHazard(),
                draws=_no_hazard(self.joint),
                constraints=Constraints(),
                steps=(),
                excesses=(),
            )
            curves.setdefault((state, self.dead), nobody)
        return replace(self, transitions=curves, cohort=cohort)

    def given(self, state: int, time: float, entered: float | None) -> Self:
        """From a state at a time. By default it has just been entered, unless it is where patients begin."""
        entered = (time if state else 0.0) if entered is None else entered
        if state not in self.living:
            raise OutliveError(f"Nobody leaves {self.states[state]}, so start from another state.")
        if entered > time:
            raise OutliveError(f"The state cannot be entered at {entered:g}, after the time {time:g}.")
        if entered and all(target != state for _, target in self.transitions):
            raise OutliveError(f"Patients are in {self.states[state]} from time 0, so leave out entered=.")
        return replace(self, start=state, time=time, entered=entered)

    @cached_property
    def expected(self) -> Hazards | None:
        """The floor's hazard, from time 0."""
        return None if self.cohort is None else self.cohort.hazards(str(self.joint.unit))

    @cached_property
    def _whole(self) -> dict[bool, dict[Move, Hazards]]:
        """Each move's estimate and its draws, with the floor on any whose clock runs from time 0."""
        whole: dict[bool, dict[Move, Hazards]] = {False: {}, True: {}}
        for move, curve in self.transitions.items():
            for drawn, hazards in zip(whole, curve.hazards, strict=True):
                if self.expected is not None and move[1] == self.dead and not (self.reset and move[0]):
                    hazards = MaxHazard(hazards, self.expected)
                whole[drawn][move] = hazards
        return whole

    def moves(self, drawn: bool, time: float | Floats, entered: float | Floats) -> dict[Move, Hazards]:
        """Each move's hazard from `time` on. Under a reset clock, later states' are from entry, without the floor."""
        moves = {}
        for move, hazards in self._whole[drawn].items():
            if not self.reset or move[0] == self.start:
                hazards = Delayed.by(hazards, time - entered if self.reset else time)
                if self.expected is not None and self.reset and self.start and move[1] == self.dead:
                    hazards = MaxHazard(hazards, Delayed.by(self.expected, time))
            moves[move] = hazards
        return moves

    def _solver(
        self, estimates: Mapping[Move, Hazards], hazards: Mapping[Move, Hazards]
    ) -> Markov | SemiMarkov:
        if not self.reset:
            return Markov(estimates, hazards, len(self.states), self.start)
        if self.expected is None:
            return SemiMarkov(estimates, hazards, len(self.states), self.start)
        return SemiMarkov(
            estimates, hazards, len(self.states), self.start, Delayed.by(self.expected, self.time), self.dead
        )

    @cached_property
    def _solvers(self) -> dict[bool, Markov | SemiMarkov]:
        estimates, draws = (self.moves(drawn, self.time, self.entered) for drawn in (False, True))
        return {False: self._solver(estimates, estimates), True: self._solver(estimates, draws)}

    def _since(self, times: Floats) -> Floats:
        if np.isinf(times).any():
            raise OutliveError(
                "A multi-state model needs finite times. For a mean without a horizon, use its curve()."
            )
        return np.maximum(times - self.time, 0.0)

    def occupancy(self, times: Floats, drawn: bool) -> Floats:
        return self._solvers[drawn].occupancy(self._since(times))

    def time_in_state(self, times: Floats, drawn: bool, discount_rate: float) -> Floats:
        since = self._since(times)
        if not since.any():
            return 0 * self.occupancy(times, drawn)

        def heights(at: Floats, drawn: bool = False) -> Floats:
            weights = np.exp(-discount_rate * (self.time + at))
            return self._solvers[drawn].occupancy(at) * weights[:, None, None]

        estimates, horizons = remembered(heights), merged(since)

        def too_long(grid: Floats) -> Bools:
            fine = halved(halved(grid))
            values = estimates(fine)[..., 0]
            near, far = running_integral(values, fine)[::2], running_integral(values[::2], fine[::2])
            lived = near[grid.searchsorted(horizons[horizons.searchsorted(grid[1:])])][:, self.living]
            allowed = _AGREEMENT * np.maximum(lived.sum(axis=1), 1e-5 * np.diff(grid))  # Above any rounding.
            return np.asarray(np.abs(np.diff(near - far, axis=0)).max(axis=1) > allowed)

        hazards = list(self._solvers[False].estimates.values())
        grid = graded_grid(hazards, since)
        grid = np.union1d(grid[grid >= horizons[0] * _EARLIEST], [0.0, *rough_times(hazards, horizons[-1])])
        fine = halved(halved(refined(grid, too_long)))
        values = heights(fine, True) if drawn else estimates(fine)
        return running_integral(values, fine)[fine[::2].searchsorted(since)]

    def matrices(self, edges: Floats) -> Floats:
        """The chance of each state at a cycle's end, indexed by cycle, the state at its start, and that at its end.

        Under a reset clock, cycles count from entry into the state at the start.
        """
        if self.reset and self.cohort is not None:
            raise OutliveError(
                "Under a reset clock with a floor, the chances depend on both the time and the time in a state,"
                " so there is no matrix for each cycle. Use cycles(), or the workbook of an appraisal."
            )
        result = np.tile(np.eye(len(self.states)), (len(edges) - 1, 1, 1))
        for state in self.living:
            own = replace(self, start=state, time=0.0, entered=0.0)
            # A few cycles at a time, since those that are solved together share all their breakpoints.
            for run in chunks(len(result), 1, _CYCLES_AT_ONCE):
                moves = own.moves(False, edges[:-1][run], 0.0)
                with np.errstate(all="ignore"):
                    result[run, state] = own._solver(moves, moves).occupancy(edges[1:2])[0].T
        return result

    def survival(self, states: Sequence[str]) -> CurveDraws:
        inside = tuple(sorted(map(self.states.index, states)))
        if self.start not in inside or any(
            source not in inside and target in inside for source, target in self._reachable
        ):
            raise OutliveError(
                f"The share in {listing(states)} can rise, so is no survival curve. Name the first state, and each that"
                " leads to one of those named, or see occupancy()."
            )
        estimate = self._survival(inside, False, None)
        draws = self._survival(inside, True, estimate)
        clock = "reset" if self.reset else "forward"
        steps = (f"In {listing(states, last='or')}, under a {clock} clock", *self._floor_words)
        return replace(
            self.joint,
            estimate=estimate,
            draws=draws,
            steps=steps,
            constraints=Constraints(),
            excesses=(),
            parent_fits=(),
        )

    def _survival(self, inside: Sequence[int], drawn: bool, guide: StateSurvival | None) -> StateSurvival:
        solver = self._solvers[drawn]
        return StateSurvival(
            lambda times: solver.occupancy(times)[:, inside].sum(axis=1),
            lambda: self._tail_index(inside, drawn),
            list(solver.hazards.values()),
            None if self.expected is None else Delayed.by(self.expected, self.time),
            self.time,
            self._oldest - self.time,
            guide,
        )

    @property
    def _oldest(self) -> float:
        """The time at which the life table behind the floor, or behind a curve, ends."""
        return min(map(_table_end, self._whole[False].values()), default=np.inf)

    def _tail_index(self, inside: Sequence[int], drawn: bool) -> Floats:
        """That of the state in which patients linger longest or, in a loop, of leaving all the states."""
        solver = self._solvers[drawn]
        moves, none = (
            {move: solver.hazards[move].tail_index() for move in self._reachable},
            np.zeros(solver.width),
        )
        if any(target in inside and target not in self.living for _, target in moves):
            return none
        loops = state_order([move for move in moves if move[1] in inside]) is None
        totals = {source: none for source, _ in moves if source in inside}
        for (source, target), index in moves.items():
            if source in inside and not (loops and target in inside):
                totals[source] = totals[source] + index
        each = np.array(list(totals.values()))
        floor = 0.0 if self.expected is None else self.expected.tail_index()
        return np.asarray(np.maximum(each.mean(axis=0) if loops else each.min(axis=0), floor))

    @property
    def _reachable(self) -> list[Move]:
        reached = {self.start}
        for _ in self.states:
            reached |= {target for source, target in self.transitions if source in reached}
        return [move for move in self.transitions if move[0] in reached]

    @cached_property
    def bounds(self) -> list[CurveDraws]:
        if (
            len(self.states) > len(self.living) + 1
            or state_order(list(self.transitions)) is None
            or self.start
            or self.time
        ):
            raise OutliveError(
                "An appraisal needs states that run from the start to one state of death, without a loop."
            )
        return [self.survival(self.states[: place + 1]) for place in self.living]

    @property
    def _floor_words(self) -> list[str]:
        return (
            [f"In every living state, the hazard of death is no lower than that of {self.cohort}"]
            if self.cohort
            else []
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        own = []
        if len(self.living) > 1:
            own.append(
                "Each state's hazards run from entry into it."
                if self.reset
                else "Every hazard runs from time 0."
            )
        for move, curve in self.transitions.items():
            data = [each.draws.fit.data for each in curve.sources.values()]
            from_0 = all(each.n and not each.first_entry for each in data)
            if move[0] and not self.reset and from_0 and not isinstance(curve.estimate, ZeroHazard):
                own.append(
                    f"{self._name(move)}: The curve was fitted without late entry. If its times run from entry into"
                    f' {self.states[move[0]]}, they need clock="reset".'
                )
        if self.start or self.time:
            own.append(
                f"Everyone is in {self.states[self.start]} at time {self.time:g}, and time in a state counts from then."
            )
        own += [f"{words}. {self.cohort.note}" for words in self._floor_words if self.cohort]
        return tuple(dict.fromkeys([*own, *labelled_notes(self.curves)]))


def _has_life_table(hazards: Hazards) -> bool:
    return isinstance(hazards, Expected | LifeTableHazards) or any(map(_has_life_table, hazards.inner))


def _table_end(hazards: Hazards) -> float:
    if isinstance(hazards, LifeTableHazards):
        people = hazards.people
        return float((people.table.end - people.age.max()) / people.years)
    return min(map(_table_end, hazards.inner), default=np.inf)


def _no_hazard(curve: CurveDraws) -> Hazards:
    """As many draws as the curve has, all without a hazard."""
    return Scaled(ZeroHazard(), np.zeros(1), np.ones((1, curve.count)))
