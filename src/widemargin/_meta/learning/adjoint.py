"""Differentiating a loss of decision values through the solution that gave them.

At the optimum the free variables F satisfy (Kβ)_F + b = -linear_F, and Σβ = 0. The others stay at
their bounds under a small change. If g is the loss's gradient in the values f = Kβ + b, and

    K_FF u + c = (Kg)_F,    Σu = Σg,

then the loss changes by (g - u)ᵀ dK β - uᵀ dlinear. So one linear solve serves every parameter.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, minres

from widemargin._data import batches
from widemargin._engines.sums import KernelSums
from widemargin._kernels.base import BuiltIn
from widemargin._meta.learning.expression import linearised
from widemargin._support.arrays import Floats, Integers
from widemargin._support.workers import Checkpoint, side_by_side

_BLOCK_SIDE = 384
_MOST_ITERATIONS = 200
# With fewer problems, dense products of their coefficients beat sparse ones.
_FEW_PROBLEMS = 48


class Adjoint:
    """Solves for u. `most_bytes` bounds the matrix that is factored."""

    def __init__(self, kernel: BuiltIn, X: Any, problems: int, most_bytes: float) -> None:
        self._kernel, self._X, self._most_bytes = kernel, X, most_bytes
        self._whole: Floats | None = None
        count = batches.count(X)
        # Many problems share rows, and each would pay for preparing them again.
        if count <= _BLOCK_SIDE or (problems > _FEW_PROBLEMS and 16 * count**2 <= most_bytes):
            whole = self._lower_triangle(np.arange(count))
            for lines in _blocks(count):
                whole[: lines.start, lines] = whole[lines, : lines.start].T
            self._whole = whole

    def multipliers(self, free: Integers, held: Integers, pulls: Floats, ridge: Floats) -> Floats:
        """Return u for the `free` rows, where g is `pulls` on the `held` rows.

        `ridge` is added to the diagonal of K_FF, which repeated or crowded rows make singular.
        """
        count, matrix = len(free), None
        if count * (count + len(held)) <= _BLOCK_SIDE**2:
            both = self._block(free, np.append(free, held))
            matrix, pushes = both[:, :count], both[:, count:] @ pulls
        else:
            pushes = self._times(free, held, pulls)
            matrix = self._lower_triangle(free) if 8 * count**2 <= self._most_bytes else None
        if matrix is not None:
            with suppress(linalg.LinAlgError):
                return _factored(matrix, ridge, pushes, pulls.sum())
        return _iterated(lambda v: self._times(free, free, v) + ridge * v, pushes, pulls.sum())

    def _block(self, lines: Integers, columns: Integers) -> Floats:
        if self._whole is not None:
            return self._whole[np.ix_(lines, columns)]
        return self._kernel._evaluate(batches.take(self._X, lines), batches.take(self._X, columns))

    def _lower_triangle(self, rows: Integers) -> Floats:
        matrix, blocks = np.zeros((len(rows), len(rows))), _blocks(len(rows))
        for place, lines in enumerate(blocks):
            for columns in blocks[: place + 1]:
                matrix[lines, columns] = self._block(rows[lines], rows[columns])
        return matrix

    def _times(self, lines: Integers, columns: Integers, weights: Floats) -> Floats:
        if len(lines) * len(columns) <= _BLOCK_SIDE**2:
            return self._block(lines, columns) @ weights
        vectors = batches.take(self._X, columns)
        sums = KernelSums(self._kernel, vectors, sparse.csr_array(weights[:, None]))
        return sums(batches.take(self._X, lines), threads=1)[0][0]


def _factored(matrix: Floats, ridge: Floats, pushes: Floats, total: float) -> Floats:
    """Solve by Cholesky's method, overwriting the matrix, of which the lower triangle is read."""
    size = np.abs(matrix.diagonal()).mean() or 1.0
    matrix[np.diag_indices(len(matrix))] += ridge + 1e-13 * size
    # A constant only changes c. It makes the matrix definite wherever the equations are regular.
    matrix += size
    factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    sides = np.column_stack([pushes, np.ones(len(matrix))])
    particular, response = linalg.cho_solve(factor, sides, check_finite=False).T
    return particular + response * (total - particular.sum()) / response.sum()


def _iterated(times: Callable[[Floats], Floats], pushes: Floats, total: float) -> Floats:
    """Solve without the matrix, which may be indefinite."""
    count = len(pushes)
    even = np.full(count, total / count)

    def centred(vector: Floats) -> Floats:
        return vector - vector.mean()

    operator = LinearOperator(
        (count, count), lambda v: centred(times(centred(v))), dtype=np.float64
    )
    rest, _ = minres(operator, centred(pushes - times(even)), rtol=1e-10, maxiter=_MOST_ITERATIONS)
    return even + centred(rest)


def contracted(
    kernel: BuiltIn, X: Any, left: sparse.csr_array, right: sparse.csr_array, threads: int
) -> Floats:
    """Return the gradient of Σₚ leftₚᵀ K rightₚ in the kernel's parameters, and then that sum.

    Both have a line for each row of X and a column for each problem.
    """

    def in_blocks(side: Any) -> list[tuple[Any, Any]]:
        used: Integers = np.flatnonzero(np.diff(side.indptr))
        side = side.toarray() if side.shape[1] <= _FEW_PROBLEMS else side
        return [(batches.take(X, used[b]), side[used[b]]) for b in _blocks(len(used))]

    lines = in_blocks(left)
    columns = [(Z, b.T.tocsr() if sparse.issparse(b) else b.T) for Z, b in in_blocks(right)]

    def strip(number: int, _: int, checkpoint: Checkpoint) -> Any:
        (rows, factors), total = lines[number], np.zeros(1)
        for Z, others in columns:
            checkpoint()
            K, gradient = linearised(kernel, rows, Z)
            W = batches.dense(factors @ others)
            total = total + np.append(gradient(W), np.vdot(W, K))
        return total

    return np.sum(side_by_side(strip, len(lines), threads), axis=0)


def _blocks(count: int) -> list[slice]:
    return [slice(first, first + _BLOCK_SIDE) for first in range(0, count, _BLOCK_SIDE)]
