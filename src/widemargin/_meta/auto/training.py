"""The whole fit: learn and solve the members on folds, weigh them, and then do it on all rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from widemargin._data import batches
from widemargin._meta.auto.blend import HeldOut
from widemargin._meta.auto.kernels import Features, likelihoods
from widemargin._meta.auto.members import MemberSolver, Problem, Recipe
from widemargin._meta.learning.likelihood import Position, block_sizes
from widemargin._meta.learning.observations import Observations
from widemargin._meta.learning.subsample import Folds
from widemargin._model.ensemble import Ensemble, Member
from widemargin._support.arrays import Floats
from widemargin._support.deadline import Deadline
from widemargin._support.progress import Progress, Watcher
from widemargin._support.workers import Checkpoint, side_by_side

# Folds are used until so many rows have been held out.
_ENOUGH_HELD_OUT = 250
# Solves take most of the time from here. So a fold's members are solved on this many rows or on
# half of all, and past twice as many only the better member is solved again.
_MANY_ROWS = 5_000


@dataclass
class Training:
    """`is_complete` turns false if the deadline cuts anything short."""

    folds: Folds
    features: Features
    solver: MemberSolver
    seed: int
    deadline: Deadline
    watcher: Watcher | None
    is_complete: bool = field(default=True, init=False)

    def run(self) -> Ensemble:
        folds, used = self.folds, self._used_folds()
        classes = int(folds.targets.max()) + 1 if folds.has_classes else 0
        whole = Problem(folds.X, folds.targets, folds.totals, classes)
        self._likelihoods = likelihoods(folds.X, self.features)
        self._done, self._rounds = 0.0, len(used) + 1

        rows = len(folds.targets)
        most = max(_MANY_ROWS, rows // 2)
        found, parts = [], list[HeldOut]()
        for count, number in enumerate(used):
            if parts and self.deadline.has_passed():
                self.is_complete = False
                break
            # Half of the time is kept for the model itself.
            deadline = self.deadline.share(1 / (2 * len(used) - count))
            problem = replace(whole, weights=folds.train[number], most_rows=most)
            positions, members = self._fit(problem, None, deadline, f"fold {count + 1}")
            found.append(positions)
            parts.append(self._held_out(members, folds.test[number]))
        held = HeldOut.joined(parts)

        starts = [_mean(each) for each in zip(*found, strict=True)]
        if rows > 2 * _MANY_ROWS:
            best, held = held.best_alone()
            self._likelihoods, starts = [self._likelihoods[best]], [starts[best]]
        _, members = self._fit(whole, starts, self.deadline, "all rows")
        members = list(map(Member.weighted, members, held.member_weights().tolist()))
        self._report(self._rounds, "done")
        return Ensemble(members, held.out_of_fold(), folds.totals, self.features.columns)

    def _used_folds(self) -> list[int]:
        """The last come first, since in time order they are most like the future."""
        counts = np.count_nonzero(self.folds.test, axis=1)[::-1].cumsum()
        return list(reversed(range(len(counts))))[: counts.searchsorted(_ENOUGH_HELD_OUT) + 1]

    def _held_out(self, members: list[Member], weights: Floats) -> HeldOut:
        rows = np.flatnonzero(weights)
        X, threads = batches.take(self.folds.X, rows), self.solver.threads
        values = [np.hstack(list(each.expansion.values_by_part(X, threads))) for each in members]
        return HeldOut(np.array(values), self.folds.targets[rows], weights[rows])

    def _fit(
        self, problem: Problem, starts: list[Position] | None, deadline: Deadline, name: str
    ) -> tuple[list[Position], list[Member]]:
        data = Observations.of(problem.X, problem.targets, problem.weights)
        positions = self._learn(data, starts, deadline.share(0.5), name)
        members, count = [], len(positions)
        for number, (likelihood, found) in enumerate(
            zip(self._likelihoods, positions, strict=True)
        ):
            self._report(0, f"{name}: solving member {number + 1} of {count}")
            recipe = Recipe.of(likelihood, found, data, problem.loss)
            member, has_all = self.solver.in_time(
                recipe, problem, deadline.share(1 / (count - number))
            )
            self.is_complete &= has_all
            self._done += 0.5 / count
            members.append(member)
        return positions, members

    def _learn(
        self, data: Observations, starts: list[Position] | None, deadline: Deadline, name: str
    ) -> list[Position]:
        count = len(self._likelihoods)
        steps = len(block_sizes(len(data), is_resumed=bool(starts)))

        def learn(number: int, _: int, checkpoint: Checkpoint) -> Position:
            random = np.random.RandomState([self.seed, number, starts is None])
            start = starts[number] if starts else None
            # Members that must take turns share the time.
            own = deadline.share(min(self.solver.threads / (count - number), 1))
            for position in self._likelihoods[number].ascend(data, random, start):
                checkpoint()
                self._report(0.5 / count / steps, f"{name}: weighting the columns")
                if own.has_passed():
                    self.is_complete = False
                    return position
            return position

        return side_by_side(learn, count, self.solver.threads)

    def _report(self, more: float, stage: str) -> None:
        self._done = min(self._done + more, self._rounds)
        if self.watcher:
            done, rounds = self._done, self._rounds
            self.watcher(Progress(done / rounds, int(done), rounds, 0, 0, stage=stage))


def _mean(positions: tuple[Position, ...]) -> Position:
    return Position(np.mean([each.point for each in positions], axis=0))
