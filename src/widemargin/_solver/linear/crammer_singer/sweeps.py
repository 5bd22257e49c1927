"""Coordinate ascent on the dual: the quickest way when rows are near to orthogonal, as in text."""

import math

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._native import core
from widemargin._solver.linear.crammer_singer.objective import Problem
from widemargin._support.arrays import Floats

_PASSES_IN_A_STEP = 8


class Sweeps:
    def __init__(self, problem: Problem) -> None:
        self._problem, X = problem, problem.X
        self._core = core()
        self._pool = self._core.ThreadPool(1)
        self._squares = batches.squares(X)
        self._constant_square = problem.scaling**2
        if math.isinf(problem.scaling):
            self._constant_square = 0.1 * self._squares.mean()
        self.duals = np.zeros((X.shape[0], problem.classes))
        self.intercepts = np.zeros(problem.classes)
        if sparse.issparse(X):
            self._rows = [X.data, *(np.asarray(part, np.int64) for part in (X.indices, X.indptr))]
            self._stored = self.weights = np.zeros((X.shape[1], problem.classes))
        else:
            self._rows, self._stored = [X], np.zeros((problem.classes, X.shape[1]))
            self.weights = self._stored.T
        self.passes = 0.0
        self._steps = 0

    def step(self) -> Floats:
        """Advance, and return the scores."""
        problem = self._problem
        if math.isinf(problem.scaling):
            # The method of multipliers, for the constraint that a free intercept brings.
            self.intercepts += self._constant_square * self.duals.sum(axis=0)
        self._steps += 1
        self.passes += self._core.sweep_class_duals(
            self._pool,
            *self._rows,
            self._squares,
            problem.labels,
            problem.costs,
            self.duals,
            self._stored,
            self.intercepts,
            self._constant_square,
            _PASSES_IN_A_STEP,
            self._steps,
        )
        return problem.scores(self.weights, self.intercepts)
