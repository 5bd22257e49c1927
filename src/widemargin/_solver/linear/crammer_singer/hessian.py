"""Newton's equations for the smoothed Crammer-Singer objective.

The matrix is diag(ridge) + Σᵢ stiffness[i] (xᵢxᵢᵀ ⊗ Jᵢ), where Jᵢ takes the mean out of the classes
that tie for row i's loss and drops the others. Only rows with a tie count.
"""

import numpy as np
from scipy import linalg, sparse

from widemargin._data.batches import dense
from widemargin._data.linalg import gram
from widemargin._solver.linear.columns import column_squares, scaled_rows
from widemargin._solver.newton_parts import ConjugateGradients
from widemargin._support.arrays import Flags, Floats, Rows

# Past this many unknowns, no matrix is formed.
MOST_FACTORED = 3000
_MOST_CONJUGATE_STEPS = 200


def _among_ties(ties: Flags, values: Floats) -> Floats:
    """Apply each row's J."""
    values = values * ties
    values -= (values.sum(axis=1) / np.maximum(ties.sum(axis=1), 1))[:, None]
    return values * ties


def solve_newton(X: Rows, ties: Flags, stiffness: Floats, ridge: Floats, right: Floats) -> Floats:
    """Solve for a right side of shape (features, classes), by the cheapest way that is sound."""
    if not len(ties):
        return right / ridge[:, None]
    rows, rank = scaled_rows(X, np.sqrt(stiffness)), ties.sum() - len(ties)
    squares = column_squares(rows, np.ones(len(ties)))
    # Going by way of the rows subtracts numbers that are this much larger than the answer.
    rows_suffice = (squares / ridge).max() < 1e11
    if rank < min(right.size, MOST_FACTORED) and (rows_suffice or right.size > MOST_FACTORED):
        return _by_rows(rows, ties, ridge, right)
    if right.size <= MOST_FACTORED:
        return _by_columns(rows, ties, ridge, right)
    return _by_conjugate_gradients(rows, ties, ridge, right)


def _by_columns(rows: Rows, ties: Flags, ridge: Floats, right: Floats) -> Floats:
    width, classes = right.shape
    rows = scaled_rows(rows, 1 / np.sqrt(ties.sum(axis=1)))
    matrix = np.zeros((classes, width, classes, width))
    # J is a sum over the pairs of tied classes.
    for first in range(classes):
        members = np.flatnonzero(ties[:, first])
        others, part = ties[members], dense(rows[members])
        for second in np.flatnonzero(others[:, :first].any(axis=0)):
            block = gram(part[others[:, second]])
            matrix[first, :, first] += block
            matrix[second, :, second] += block
            matrix[first, :, second] = matrix[second, :, first] = -block
    square = matrix.reshape(right.size, right.size)
    square.flat[:: right.size + 1] += np.tile(ridge, classes)
    return _solve_definite(square, right.T.ravel()).reshape(classes, width).T


def _by_rows(rows: Rows, ties: Flags, ridge: Floats, right: Floats) -> Floats:
    """Woodbury's identity, with an orthonormal basis of each J."""
    places = ties.cumsum(axis=1)
    owners, last = np.nonzero(ties & (places > 1))
    earlier = places[owners, last] - 1.0
    basis = (ties[owners] & (places[owners] <= earlier[:, None])).astype(np.float64)
    basis[np.arange(len(owners)), last] = -earlier
    basis /= np.sqrt(earlier * (earlier + 1))[:, None]

    products = _row_products(rows, ridge)[owners].take(owners, axis=1)
    products *= basis @ basis.T
    products.flat[:: len(owners) + 1] += 1
    image = (rows @ (right / ridge[:, None]))[owners]
    amounts = _solve_definite(products, np.einsum("ik,ik->i", image, basis))
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    return (right - rows.T @ np.add.reduceat(basis * amounts[:, None], firsts)) / ridge[:, None]


def _row_products(rows: Rows, ridge: Floats) -> Floats:
    columns = rows.T.tocsr() if sparse.issparse(rows) else rows.T
    return gram(scaled_rows(columns, ridge**-0.5))


def _solve_definite(matrix: Floats, right: Floats) -> Floats:
    diagonal = matrix.diagonal().copy()
    for share in (1e-15, 1e-13, 1e-10, 1e-6, 1):
        matrix.flat[:: len(matrix) + 1] = diagonal * (1 + share)
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True, clean=False)
        if not failed:
            return linalg.lapack.dpotrs(factor, right, lower=True)[0]
    return np.zeros_like(right)


def _by_conjugate_gradients(rows: Rows, ties: Flags, ridge: Floats, right: Floats) -> Floats:
    squares = rows.power(2) if sparse.issparse(rows) else rows**2
    diagonal = ridge[:, None] + squares.T @ (ties * (1 - 1 / ties.sum(axis=1))[:, None])
    method = ConjugateGradients(right, lambda residual: residual / diagonal)
    enough = 1e-4 * np.vdot(right, right / diagonal)
    for _ in range(_MOST_CONJUGATE_STEPS):
        direction = method.next_direction()
        if method.size <= enough:
            break
        image = rows.T @ _among_ties(ties, rows @ direction) + ridge[:, None] * direction
        method.advance(image, np.vdot(direction, image))
    return method.solution
