"""Solving and scoring the fits of many permutations, a batch at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._kernels.precomputed import Precomputed
from widemargin._meta.permutation.matrices import Matrices, SplitMatrix
from widemargin._meta.tuning.scorers import Answers, Scorer
from widemargin._solver.certificate import OPTIMAL
from widemargin._solver.held_out import bundled
from widemargin._solver.settings import Settings
from widemargin._solver.solver import Solver
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers

# Small matrices are laid along the diagonal of one this large, so that they can share a batch.
_SIDE = 1024


@dataclass
class Fit:
    order: Integers  # row i has the target of row order[i]
    train: Integers
    test: Integers
    score: float = np.nan


@dataclass(frozen=True)
class _Posed:
    fit: Fit
    split: SplitMatrix
    corner: int  # where its matrix begins on the diagonal
    training: TrainingSet  # whose rows count from the start of the diagonal
    classes: Any


class Fits:
    def __init__(self, matrices: Matrices, scorer: Scorer) -> None:
        self._matrices, self._model, self._scorer = matrices, matrices.model, scorer
        self._settings = Settings.of(self._model, matrices.threads)
        self._diagonal = np.zeros((_SIDE, _SIDE))
        self._waiting: list[_Posed] = []
        self._entries = 0
        self.unfinished = 0

    def score(self, fits: Iterable[Fit]) -> None:
        """Set the score of each. Those on the same split share its matrix."""
        by_split: dict[tuple[bytes, bytes], list[Fit]] = {}
        for fit in fits:
            by_split.setdefault((fit.train.tobytes(), fit.test.tobytes()), []).append(fit)
        for alike in by_split.values():
            split = self._matrices.for_split(alike[0].train, alike[0].test)
            for fit in alike:
                self._add(fit, split)
        self._solve_waiting()

    def _add(self, fit: Fit, split: SplitMatrix) -> None:
        corner = 0
        if self._waiting:
            last = self._waiting[-1]
            is_shared = split.matrix is last.split.matrix
            corner = last.corner if is_shared else last.corner + len(last.split.rows)
            has_room = is_shared or corner + len(split.rows) <= _SIDE
            if not has_room or self._entries >= self._settings.batch_entries():
                self._solve_waiting()
                corner = 0
        training = self._model._arrange(self._matrices.y[fit.order[split.rows]], split.weights)
        training = replace(training, rows=corner + training.rows)
        classes = getattr(self._model, "classes_", None)
        self._waiting.append(_Posed(fit, split, corner, training, classes))
        self._entries += len(training.rows) * max(len(training.class_sizes) - 1, 1)

    def _solve_waiting(self) -> None:
        waiting, self._waiting, self._entries = self._waiting, [], 0
        if not waiting:
            return
        matrix = self._joined(waiting)
        solver = Solver.for_data(
            matrix, np.arange(len(matrix)), Precomputed.symmetric(), self._settings
        )
        formulation, lines = self._model._formulation.of(self._model), []
        for bundle in bundled((each.training for each in waiting), solver.batch_entries):
            found = solver.solve(formulation, bundle.samples)
            self.unfinished += int((found.status != OPTIMAL).sum())
            intercepts = found.intercepts
            for piece in bundle.pieces:
                posed, samples = waiting[piece.fold], piece.batch.samples
                parts = found.coefficients[piece.entries], samples.rows - posed.corner
                shape = len(samples), len(posed.split.rows)
                coefficients = sparse.csr_array((*parts, samples.starts), shape)
                sums = coefficients @ posed.split.matrix[posed.split.test].T
                lines.append(sums + intercepts[piece.problems, np.newaxis])
                if piece.batch.problems.stop == posed.training.problem_count:
                    self._score(posed, posed.training.first_class_sign * np.vstack(lines))
                    lines.clear()

    def _joined(self, waiting: list[_Posed]) -> Floats:
        """No problem reaches beyond its own matrix, so it does not matter what lies between."""
        if waiting[-1].corner == 0:
            return waiting[0].split.matrix
        for corner, matrix in {each.corner: each.split.matrix for each in waiting}.items():
            own = slice(corner, corner + len(matrix))
            self._diagonal[own, own] = matrix
        return self._diagonal

    def _score(self, posed: _Posed, values: Floats) -> None:
        fit, answers = posed.fit, Answers(self._model, posed.classes, lambda: values)
        fit.score = self._scorer(answers, None, self._matrices.y[fit.order[fit.test]])
