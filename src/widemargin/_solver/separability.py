"""Proofs that a problem with C = inf has no solution.

Its dual is then unbounded along a ray: coefficients that sum to zero, have no image in the feature
space, and yet earn. The solver follows such a ray as far as float64 allows, so its last point,
divided by its size, is the candidate. Nothing is claimed until that has been checked.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._engines.problem import Samples
from widemargin._kernels.base import DEFINITE, BuiltIn
from widemargin._kernels.plan import Leaf
from widemargin._kernels.precomputed import Precomputed, vectors_of
from widemargin._kernels.products import Polynomial
from widemargin._solver.duplicates import duplicate_groups
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers
from widemargin._support.errors import NotSeparableError

# The most cells of a kernel or feature matrix that checking a ray may hold.
_MOST_CELLS = 2**24
_MOST_CORRECTIONS = 4


class Prover:
    """`tube` is epsilon for regression, and None for classes."""

    def __init__(self, kernel: BuiltIn, X: Any, training: TrainingSet, tube: float | None) -> None:
        self._kernel, self._X, self._training, self._tube = kernel, X, training, tube
        self._targets = np.zeros(batches.count(X))
        self._targets[training.rows] = training.targets if tube is not None else training.labels

    def refuse_conflicting_copies(self) -> None:
        """Equal rows with different targets defeat every kernel, and are found without solving."""
        if self._kernel._takes() != "numbers" or isinstance(self._kernel, Precomputed):
            return
        rows = self._training.rows
        kinds = duplicate_groups(self._kernel, self._X, rows)
        order = np.lexsort((self._targets[rows], kinds))
        edges = np.flatnonzero(np.diff(kinds[order], prepend=-1, append=-1))
        lowest, highest = rows[order[edges[:-1]]], rows[order[edges[1:] - 1]]
        worst = (self._targets[highest] - self._targets[lowest]).argmax()
        self._refuse_if_it_earns(np.array([lowest[worst], highest[worst]]), np.array([-1.0, 1.0]))

    def refuse_if_ray(self, samples: Samples, problem: int, coefficients: Floats) -> None:
        """Check the point at which a problem stalled."""
        # Such a kernel separates any distinct rows, however close float64 finds their images.
        if self._kernel._definiteness() == DEFINITE:
            return
        own = slice(samples.starts[problem], samples.starts[problem + 1])
        largest = np.argsort(-np.abs(coefficients[own]), kind="stable")
        rows, point = samples.rows[own][largest], coefficients[own][largest]
        if self._tube is None:
            point = -point  # the solver makes the earlier class positive
        for negligible in (1e-5, 1e-9, 1e-13):
            kept = np.abs(point) > negligible * abs(point[0])
            ray = self._verified(rows[kept], _balanced(point[kept]))
            if ray is not None:
                self._refuse_if_it_earns(rows[kept], ray)

    def _verified(self, rows: Integers, ray: Floats) -> Floats | None:
        """Return the ray, perhaps corrected, if it has no image in the feature space."""
        if not ray.any():
            return None
        features = _features(self._kernel, batches.take(self._X, rows))
        if features is None:
            return ray if self._has_no_image(rows, ray) else None

        # Features show twice the digits that their products do, so they get the last word.
        features = features - features[0]
        features /= np.maximum(np.abs(features).max(axis=0), 1e-300)
        # A row that would change sides is dropped, and the others must then be corrected again.
        for _ in range(_MOST_CORRECTIONS):
            system = np.vstack([features.T, np.ones(len(ray))]) * ray
            change = np.linalg.lstsq(system, -system.sum(axis=1), rcond=1e-14)[0]
            ray = ray * np.maximum(1 + change, 0)
            if np.abs(ray).sum() < 0.1:
                return None
            ray = _balanced(ray)
            if ray.any() and np.abs(ray @ features).max(initial=0) <= 1e-13:
                return ray
        return None

    def _has_no_image(self, rows: Integers, ray: Floats) -> bool:
        """Say whether the ray's squared length is within the rounding of the kernel's values."""
        vectors, square, size = vectors_of(self._kernel, self._X, rows), 0.0, 0.0
        for part in np.array_split(np.arange(len(rows)), 8 * len(rows) ** 2 // _MOST_CELLS + 1):
            K = self._kernel._evaluate(batches.take(self._X, rows[part]), vectors)
            square += float(ray[part] @ K @ ray)
            size += float(np.abs(ray[part]) @ np.abs(K) @ np.abs(ray))
        return abs(square) <= 1e-15 * size

    def _refuse_if_it_earns(self, rows: Integers, ray: Floats) -> None:
        targets = self._targets[rows]
        rise, allowed = ray @ (targets - targets[0]), 2 * (self._tube or 0)
        if rise - allowed <= 1e-12 * np.abs(targets).max():
            return
        weights = np.zeros((2, len(self._targets)))
        weights[:, rows] = np.maximum([-ray, ray], 0)
        low, high = (_listed(np.flatnonzero(line)) for line in weights)
        if self._tube is not None:
            raise NotSeparableError(
                f"with C=inf, no tube of half-width epsilon={self._tube:g} holds the data: an "
                f"average of {low} and an average of {high} are the same point under this kernel, "
                f"but their targets differ by {rise:.6g}. The error's `weights` hold the proof. "
                f"Use a finite C, another kernel, or an epsilon of at least {rise / 2:.6g}",
                weights,
            )
        names = self._training.names
        first, second = (names[int(self._targets[line.argmax()])] for line in weights)
        raise NotSeparableError(
            f"with C=inf, the classes {first!r} and {second!r} are not separable: an average of "
            f"{low} of the first and an average of {high} of the second are the same point under "
            "this kernel. The error's `weights` hold the proof. Use a finite C, or another kernel",
            weights,
            (first, second),
        )


def _balanced(ray: Floats) -> Floats:
    """Scale each sign's part to a total of 1, or return zeros if a sign is missing."""
    rising, falling = ray[ray > 0].sum(), -ray[ray < 0].sum()
    return ray / np.where(ray > 0, rising, falling) if rising and falling else np.zeros_like(ray)


def _features(kernel: BuiltIn, batch: Any) -> Floats | None:
    """Return the rows' images, if the kernel has a feature map of a manageable size."""
    plan = kernel._plan(batch)
    if plan is None or len(plan) > 1 or not isinstance(leaf := plan[0], Leaf):
        return None
    if leaf.kind != "polynomial" or leaf.coef0 < 0:
        return None
    rows = leaf.embed(batch)
    if sparse.issparse(rows):
        (rows,) = batches.without_empty_columns(rows)
    count, width = rows.shape
    columns = math.comb(width + leaf.degree, leaf.degree) if leaf.degree < 100 else math.inf
    if columns * max(count, width if leaf.degree > 1 else 0) > _MOST_CELLS:
        return None
    if leaf.degree == 1 or width == 0:
        return leaf.gamma * batches.dense(rows)
    return Polynomial(leaf.degree, leaf.coef0, leaf.gamma).feature_map(rows)


def _listed(rows: Integers) -> str:
    shown = ", ".join(map(str, rows[:5])) + (f" and {len(rows) - 5} more" if len(rows) > 5 else "")
    return f"row{'s' * (len(rows) > 1)} {shown}"
