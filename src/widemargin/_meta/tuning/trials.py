"""Trying settings on the folds."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from widemargin._engines import devices
from widemargin._kernels.precomputed import Precomputed
from widemargin._meta.tuning.results import Result, Scoreboard
from widemargin._meta.tuning.scoring import Scoring
from widemargin._meta.tuning.settings import Setting
from widemargin._meta.tuning.solved_fold import SolvedFold
from widemargin._meta.tuning.splits import Fold
from widemargin._solver.certificate import MAX_TIME, OPTIMAL
from widemargin._solver.held_out import Bundle, bundled, sharpened
from widemargin._solver.settings import Settings
from widemargin._solver.solution import Solution
from widemargin._solver.solver import Solver
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import NEVER, Deadline
from widemargin._support.forks import cached_property
from widemargin._support.workers import Checkpoint


class OutOfTime(Exception):
    """The search's deadline has passed, and it has at least one result."""


@dataclass(frozen=True)
class Trial(Result):
    """A result with its solutions, from which another trial can start."""

    solver: Solver | None = field(repr=False)  # None if it ran on a GPU or in another process
    solved: list[Solution] = field(repr=False)

    @property
    def is_bounded(self) -> bool:
        return any(each.is_bounded for each in self.solved)


@dataclass(frozen=True)
class Trials:
    """Several threads may run trials at once, each from its own earlier ones."""

    model: Any  # an SVC or SVR with all the parameters that are not searched
    X: Any
    y: Any
    folds: list[Fold]
    scoring: Scoring
    deadline: Deadline
    board: Scoreboard
    share: slice = field(default_factory=lambda: slice(None))  # the folds that these trials cover

    def split(self, count: int) -> list["Trials"]:
        """Return trials that share out the folds."""
        count = min(count, len(self.folds))
        return [replace(self, share=slice(first, None, count)) for first in range(count)]

    @cached_property
    def _bundles(self) -> list[Bundle]:
        most_entries = Settings.of(self.model, 1).batch_entries()
        return bundled([fold.posed for fold in self.folds[self.share]], most_entries)

    @cached_property
    def _rows(self) -> Integers:
        return np.unique(np.concatenate([np.append(f.training.rows, f.test) for f in self.folds]))

    def run(
        self,
        settings: list[Setting],
        start: Trial | None,
        *,
        threads: int,
        least_tol: float = 0,
        checkpoint: Checkpoint = lambda: None,
    ) -> Iterator[Trial]:
        """Score settings that differ only in C, with folds solved to `tol` or `least_tol`."""
        same_kernel = start is not None and start.setting.kernel is settings[0].kernel
        solver = start.solver if start and same_kernel else None
        solver = solver or self._solver(settings[0], threads)
        most_rows = max(fold.most_rows for fold in self.folds)

        def check() -> None:
            checkpoint()
            # With no result yet, a trial that is cut short must still do for one.
            if self.board.results and self.deadline.has_passed():
                raise OutOfTime

        walks = [
            solver.path(
                [setting.formulation for setting in settings],
                bundle.samples,
                most_rows=most_rows,
                least_tol=least_tol,
                earlier=start.solved[number] if start else None,
                same_kernel=same_kernel,
                deadline=self.deadline,
                checkpoint=check,
            )
            for number, bundle in enumerate(self._bundles)
        ]
        for setting in settings:
            solved = []
            for walk in walks:
                check()
                solved.append(next(walk))
                if least_tol and self.scoring.is_blind_to_scale:
                    solved[-1] = sharpened(solver, solved[-1], self.deadline)
                if self.board.results and (solved[-1].status == MAX_TIME).any():
                    raise OutOfTime
            scores, errors = self._score(setting, solver, solved)
            is_optimal = all((each.status == OPTIMAL).all() for each in solved)
            steps = sum(int(each.steps.sum()) for each in solved)
            numbers = list(range(len(self.folds)))[self.share]
            self.board.add(Result(setting, scores, is_optimal, errors=errors), numbers, steps)
            # A GPU may have room for only one copy of the rows.
            kept = solver if self.model.device == devices.CPU else None
            yield Trial(setting, scores, is_optimal, kept, solved, errors=errors)

    def _solver(self, setting: Setting, threads: int) -> Solver:
        matrix = setting.family.matrix(setting.gamma, threads)
        return Solver.for_data(
            self.X if matrix is None else matrix,
            self._rows,
            setting.kernel if matrix is None else Precomputed.symmetric(),
            Settings.of(self.model, threads),
            deadline=self.deadline if self.board.results else NEVER,
        )

    def _score(
        self, setting: Setting, solver: Solver, solved: list[Solution]
    ) -> tuple[Floats, list[Floats]]:
        folds = [SolvedFold(self.X, fold, setting, solver, []) for fold in self.folds[self.share]]
        for bundle, found in zip(self._bundles, solved, strict=True):
            for piece in bundle.pieces:
                folds[piece.fold].parts.append((piece, found))
        # Each is dropped once it is scored, with whatever it has computed.
        scores = np.array([self.scoring(replace(fold)) for fold in folds])
        return scores, [] if hasattr(self.folds[0].model, "classes_") else [
            *map(self._errors, folds)
        ]

    def _errors(self, solved: SolvedFold) -> Floats:
        targets = self.y[solved.fold.test].astype(np.float64)
        return targets - replace(solved).answers(False).predict(None)
