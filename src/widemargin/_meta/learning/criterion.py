"""The cross-validated loss of a setting, and its gradient."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._engines.problem import Samples
from widemargin._engines.sums import KernelSums
from widemargin._kernels.base import BuiltIn, Called, operands, understood
from widemargin._kernels.features import FeatureMap
from widemargin._meta.learning import adjoint, expression, losses
from widemargin._meta.learning.relevances import Relevances, relevances
from widemargin._meta.learning.subsample import Folds
from widemargin._solver.formulations import CClassification, EpsilonRegression
from widemargin._solver.held_out import pull_back
from widemargin._solver.settings import Settings
from widemargin._solver.solution import Solution
from widemargin._solver.solver import Solver
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import NEVER, Deadline
from widemargin._support.workers import Checkpoint, side_by_side

# SMO steps for each row of a fold. A setting that needs more is judged as far as it got.
_MOST_STEPS = 200
# The gradient takes the hinge as rounded off over this many tolerances: rows that near the margin
# count as free, and K gets a ridge. It then follows the trend of the loss, not its ripples.
_ROUNDING = 10
# The tolerance shrinks with a tube that is narrower than this share of the targets' deviation.
_USUAL_TUBE, _NARROWEST_TUBE = 1 / 8, 1 / 256
# Wild targets are taken for errors if more than this share of their squares stays unexplained.
_UNEXPLAINED = 0.8


@dataclass(frozen=True)
class Part:
    """Some problems of one fold. Its held-out rows are in them, pinned at zero."""

    samples: Samples
    held: Integers  # entries
    owners: Integers  # of those, as numbers among the held-out rows of all folds


@dataclass(frozen=True)
class Trial:
    """A setting, solved on every fold."""

    values: Floats  # the kernel's, then C, then epsilon
    loss: float
    costs: Floats  # of each held-out row of each fold; the loss is their weighted mean
    solutions: list[Solution]
    pulls: list[Floats]  # the loss's gradient in each part's held-out decision values


@dataclass
class Criterion:
    """Regression targets must have a deviation of about 1."""

    kernel: Any
    folds: Folds
    settings: Settings
    deadline: Deadline = NEVER

    def __post_init__(self) -> None:
        self._parts = list(self._posed())
        held = self.folds.test[self.folds.test > 0]
        self._weights = held / held.sum()
        leaves = operands(self.kernel)
        # The user's code need not be thread-safe.
        self._workers = (
            1 if any(isinstance(k, Called | FeatureMap) for k in leaves) else self.settings.threads
        )

    def _posed(self) -> Iterator[Part]:
        folds = self.folds
        numbers = (folds.test > 0).cumsum().reshape(folds.test.shape) - 1
        for train, test, owners in zip(folds.train, folds.test, numbers, strict=True):
            training = TrainingSet.whole(folds.targets, train + test)
            if folds.has_classes:
                labels = np.searchsorted(np.unique(folds.targets[train > 0]), folds.targets)
                training = TrainingSet.by_class(labels, train + test, ())
            for batch in training.batches(self.settings.batch_entries()):
                rows = batch.samples.rows
                held = np.flatnonzero(test[rows])
                yield Part(replace(batch.samples, weights=train[rows]), held, owners[rows[held]])

    def trial(self, values: Floats, near: Trial | None = None) -> Trial:
        """Solve the folds, starting from those of `near`."""
        kernel, formulation = self._kernel(values), self._formulation(values)
        rows, tol = np.arange(len(self.folds.targets)), self._tolerance(values)
        settings = replace(self.settings, tol=tol, max_iter=_MOST_STEPS * max(len(rows), 1000))
        solver = Solver.for_data(self.folds.X, rows, kernel, settings, deadline=self.deadline)
        solutions, outputs = [], []
        for number, part in enumerate(self._parts):
            earlier = near.solutions[number] if near else None
            folds = solver.pose_folds(formulation, part.samples, earlier)
            found = solver.cross_validate(
                formulation, folds, np.full(len(folds), tol), self.deadline
            )
            solutions.append(found)
            outputs.append(found.values[part.held])
        costs, pulls = self._costs(np.concatenate(outputs))
        by_part = np.split(pulls, np.cumsum([*map(len, outputs)])[:-1])
        return Trial(values, float(self._weights @ costs), costs, solutions, by_part)

    def standard_error(self, trial: Trial, other: Trial) -> float:
        """Return that of the difference between two losses, row against row."""
        differences = trial.costs - other.costs - (trial.loss - other.loss)
        by_row = np.bincount(self.folds.test.nonzero()[1], self._weights * differences)
        return float(np.linalg.norm(by_row))

    def is_drowned(self, trial: Trial) -> bool:
        """Return whether wild targets that cannot be predicted hide the other rows' errors."""
        rows = self.folds.test.nonzero()[1]
        is_wild = self.folds.is_wild[rows]
        if is_wild.all() or not is_wild.any():
            return False
        targets, weights = self.folds.targets, self._weights * is_wild
        missed = weights @ losses.squares_in(trial.costs, trial.loss)
        return bool(missed > _UNEXPLAINED * weights @ (targets[rows] - np.median(targets)) ** 2)

    def relevances(self, trial: Trial) -> Relevances:
        """Return how much the folds' models depend on each feature."""
        weights = self._coefficients(trial)
        used = np.flatnonzero(np.diff(weights.indptr))
        models = KernelSums(self._kernel(trial.values), self.folds.X[used], weights[used])
        threads = self.settings.threads
        return relevances(lambda X: models(X, threads)[0], self.folds.X, self.folds.weights)

    def _costs(self, outputs: Floats) -> tuple[Floats, Floats]:
        if not np.abs(outputs).max() < 1e100:
            return np.full(len(self._weights), np.inf), np.zeros_like(outputs)
        targets = np.concatenate([part.samples.targets[part.held] for part in self._parts])
        owners = np.concatenate([part.owners for part in self._parts])
        if not self.folds.has_classes:
            return losses.squared(outputs - targets, self._weights[owners])
        costs, pulls = losses.logistic(targets * outputs, owners, self._weights)
        return costs, targets * pulls

    def gradient(self, trial: Trial) -> Floats:
        """Return the derivative of the loss in each of the trial's values."""
        kernel, X = self._kernel(trial.values), self.folds.X
        problems = sum(len(part.samples) for part in self._parts)
        equations = adjoint.Adjoint(kernel, X, problems, self.settings.cache_size * 2**20)
        rounding = _ROUNDING * self._tolerance(trial.values)

        def through(number: int, _: int, checkpoint: Checkpoint) -> tuple[Floats, float]:
            """Return g - u for each entry of one part, and the derivative in epsilon."""

            def multipliers(*equation: Any) -> Floats:
                checkpoint()
                return equations.multipliers(*equation)

            held, pulls = self._parts[number].held, trial.pulls[number]
            u, by_tube = pull_back(trial.solutions[number], held, pulls, rounding, multipliers)
            u[held] -= pulls
            return -u, by_tube

        # Each worker holds a matrix of its own.
        found = side_by_side(through, len(self._parts), min(self._workers, 2))
        left, right = self._by_problem([each for each, _ in found]), self._coefficients(trial)
        gradient = np.zeros(len(trial.values))
        if left.nnz and right.nnz:
            gradient[:-1] = adjoint.contracted(kernel, X, left, right, self._workers)
        # Multiplying C has the same effect on the decision values as multiplying the kernel.
        gradient[-2] /= trial.values[-2]
        gradient[-1] = 0 if self.folds.has_classes else sum(by_tube for _, by_tube in found)
        return gradient

    def _coefficients(self, trial: Trial) -> sparse.csr_array:
        return self._by_problem([solution.coefficients for solution in trial.solutions])

    def _by_problem(self, entries: list[Floats]) -> sparse.csr_array:
        """Turn each part's entries into one matrix, of rows by problems."""
        rows = np.concatenate([part.samples.rows for part in self._parts])
        starts = np.concatenate([[0], *(part.samples.sizes for part in self._parts)]).cumsum()
        shape = len(self.folds.targets), len(starts) - 1
        matrix = sparse.csc_array((np.concatenate(entries), rows, starts), shape).tocsr()
        matrix.eliminate_zeros()
        return matrix

    def _kernel(self, values: Floats) -> BuiltIn:
        return understood(expression.at(self.kernel, values))

    def _formulation(self, values: Floats) -> CClassification | EpsilonRegression:
        C, epsilon = values[-2:].tolist()
        return CClassification(C) if self.folds.has_classes else EpsilonRegression(C, epsilon)

    def _tolerance(self, values: Floats) -> float:
        if self.folds.has_classes:
            return self.settings.tol
        tube = float(np.clip(values[-1], _NARROWEST_TUBE, _USUAL_TUBE))
        return self.settings.tol * tube / _USUAL_TUBE
