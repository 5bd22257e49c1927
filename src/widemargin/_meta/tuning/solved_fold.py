"""One fold at one setting, and what its solution says of the held-out rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._engines import devices
from widemargin._meta.tuning.scorers import Answers
from widemargin._meta.tuning.settings import Setting
from widemargin._meta.tuning.splits import Fold
from widemargin._model import voting
from widemargin._model.expansion import KernelExpansion
from widemargin._model.fit import FittedModel
from widemargin._model.train import gather_expansion
from widemargin._solver.calibration import Calibrator
from widemargin._solver.held_out import Piece
from widemargin._solver.solution import Solution
from widemargin._solver.solver import Solver
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import NEVER
from widemargin._support.forks import cached_property


@dataclass(frozen=True)
class SolvedFold:
    X: Any
    fold: Fold
    setting: Setting
    solver: Solver
    parts: list[tuple[Piece, Solution]]  # its problems, in order

    def answers(self, with_probabilities: bool) -> Answers:
        model, sigmoids = self.fold.model, self._sigmoids if with_probabilities else None
        return Answers(model, getattr(model, "classes_", None), self._values, self._votes, sigmoids)

    def estimator(self, feature_names: Any) -> Any:
        model = self.fold.model
        has_probabilities = hasattr(model, "predict_proba")
        fit = FittedModel(
            self._expansion.on(devices.CPU),
            self.setting.formulation,
            float(model.tol),
            batches.shape_of(self.X),
            np.concatenate([found.steps[piece.problems] for piece, found in self.parts]),
            np.vstack([found.table[piece.problems] for piece, found in self.parts]),
            self._sigmoids() if has_probabilities else np.empty((2, 0)),
            model._weighs_classes(),
        )
        return model._from_fit(
            fit,
            model.get_params(deep=False) | self.setting.parameters | {"n_jobs": self._threads},
            classes=getattr(model, "classes_", None),
            class_weight=getattr(model, "class_weight_", None),
            feature_names=feature_names,
        )

    @property
    def _threads(self) -> int:
        return self.solver.settings.threads

    @cached_property
    def _expansion(self) -> KernelExpansion:
        solver, setting = self.solver, self.setting
        supports = [
            solver.support(found, piece.batch, piece.problems.start) for piece, found in self.parts
        ]
        return gather_expansion(
            self.X, self.fold.training, setting.kernel, setting.formulation, supports, solver.origin
        ).on(solver.settings.device)

    def _predicted(self, rows: Integers) -> Floats:
        return self._expansion.values(batches.select(self.X, rows), self._threads)

    def _values(self, *, only_signs: bool = False) -> Floats:
        """A fold of one problem has its held-out rows in it, so the gradient gives their values."""
        if self.fold.training.problem_count > 1:
            return self._predicted(self.fold.test)
        ((piece, found),) = self.parts
        values = self.fold.training.first_class_sign * found.values[piece.held_out]
        if (rows := found.inexact(piece.held_out, piece.problems.start, only_signs)).size:
            values[rows] = self._predicted(self.fold.test[rows])[0]
        return values[np.newaxis]

    def _votes(self) -> Integers:
        if self.fold.training.problem_count == 1:
            return (self._values(only_signs=True)[0] >= 0).astype(np.intp)
        beta = np.concatenate([found.point.beta[piece.entries] for piece, found in self.parts])
        offsets = np.concatenate([found.offsets[0, piece.problems] for piece, found in self.parts])
        winners = self.solver.votes(self.fold.training, beta, offsets, self.fold.test)
        if (unsure := np.flatnonzero(winners < 0)).size:
            winners[unsure] = self._predicted_votes(self.fold.test[unsure])
        return winners

    def _predicted_votes(self, rows: Integers) -> Integers:
        vote = partial(voting.winners, classes=len(self.fold.training.class_sizes))
        # The folds are no more exact than `tol`, and float32 errs by far less than its bound.
        harmless = 100 * self.solver.settings.tol
        return self._expansion.decide(
            batches.select(self.X, rows),
            self._threads,
            exactly=vote,
            roughly=lambda values, errors: (vote(values), ~(errors.max(axis=0) < harmless)),
        )

    def _sigmoids(self) -> Floats:
        """They are fitted as a plain fit's are, on the fold's training rows alone."""
        assignment = self.fold.assignment(self.setting.kernel, self.X)
        calibrator = Calibrator(self.solver, assignment, len(self.fold.training.class_sizes))
        found = (calibrator.calibrate(*piece.trained(whole), NEVER) for piece, whole in self.parts)
        return np.hstack([each.sigmoids for each in found])
