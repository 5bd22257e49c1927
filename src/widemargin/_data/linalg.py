"""Large dense factorisations as series of short calls, since Ctrl-C cannot interrupt LAPACK."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from widemargin._data.batches import dense
from widemargin._support.arrays import Floats, Rows

# Multiplications in a call, and cells in a block: a fraction of a second on one core.
_WORK, _CELLS = 2**32, 2**22
# LAPACK decomposes a matrix of this side in about as long.
_SIDE = 1024
_PANEL = 32


def row_blocks(X: Rows, least: int = 1) -> Iterator[Floats]:
    """Yield X's rows, dense, in blocks whose products with themselves take little time."""
    width = max(X.shape[1], 1)
    step = max(min(_WORK // width**2, _CELLS // width), least, 1)
    for start in range(0, X.shape[0], step):
        yield dense(X[start : start + step])


def updated_root(root: Floats, X: Rows) -> Floats:
    """Return an upper triangular R with RᵀR = rootᵀroot + XᵀX, for an upper triangular root."""
    for block in row_blocks(X):
        root = lapack.dtpqrt(0, min(_PANEL, len(root)), root, block)[0]
    return root


def left_singular(X: Floats) -> tuple[Floats, Floats]:
    """Return the left singular vectors and the singular values of a tall X, overwriting it."""
    width = X.shape[1]
    if len(X) <= width:
        vectors, values, _ = linalg.svd(X, full_matrices=False, overwrite_a=True)
        return vectors, values
    # Each block is factored as QR, and the Rs, stacked, have X's singular values.
    blocks, roots, factors = list(row_blocks(X, least=4 * width)), [], []
    for block in blocks:
        block[:], factor, _ = lapack.dgeqrt(min(2 * _PANEL, *block.shape), block)
        roots.append(np.triu(block[:width]))
        factors.append(factor)
    turns, values = left_singular(np.vstack(roots))
    for number, (block, factor) in enumerate(zip(blocks, factors, strict=True)):
        part = np.zeros(block.shape, order="F")
        part[:width] = turns[number * width : (number + 1) * width]
        block[:] = lapack.dgemqrt(block[:, : len(block)], factor, part, overwrite_c=True)[0]
    return X, values


def eigh(K: Floats) -> tuple[Floats, Floats]:
    """Return the ascending eigenvalues and the eigenvectors of a symmetric K, overwriting it."""
    if len(K) <= _SIDE:
        values, vectors = linalg.eigh(K, overwrite_a=True, driver="evd")
        return values, vectors
    K = np.asfortranarray(K.T)
    diagonal, beside, taus = _tridiagonalise(K)
    values, vectors = linalg.eigh_tridiagonal(diagonal, beside, lapack_driver="stevd")
    reflectors, step = np.asfortranarray(K[1:, :-1]), max(_WORK // len(K) ** 2, _PANEL)
    for start in range(0, len(K), step):
        part = vectors[1:, start : start + step]
        part[:] = lapack.dormqr("L", "N", reflectors, taus, part, lwork=128 * (step + 64))[0]
    return values, vectors


def _tridiagonalise(K: Floats) -> tuple[Floats, Floats, Floats]:
    """Do what dsytrd does to the lower triangle, in panels until what is left is small."""
    size, done, rest = len(K), 0, K
    diagonal, beside, taus = np.empty(size), np.empty(size - 1), np.empty(size - 1)
    while len(rest) > _SIDE:
        # The panel's reflections turn `rest` into rest - V Wᵀ - W Vᵀ.
        V, W = (np.zeros((len(rest), _PANEL), order="F") for _ in range(2))
        for j, at in enumerate(range(done, done + _PANEL)):
            column = rest[j:, j] - V[j:, :j] @ W[j, :j] - W[j:, :j] @ V[j, :j]
            diagonal[at], v = column[0], V[:, j]
            beside[at], v[j + 2 :], taus[at] = lapack.dlarfg(len(column) - 1, column[1], column[2:])
            v[j + 1] = 1
            w = blas.dsymv(1, rest, v, lower=True)
            w = taus[at] * (w - V[:, :j] @ (v @ W[:, :j]) - W[:, :j] @ (v @ V[:, :j]))
            W[:, j] = w - taus[at] / 2 * (w @ v) * v
        K[done:, done : done + _PANEL] = V
        rest = blas.dsyr2k(-1, V[_PANEL:], W[_PANEL:], 1, rest[_PANEL:, _PANEL:], lower=True)
        done += _PANEL
    K[done:, done:], diagonal[done:], beside[done:], taus[done:], _ = lapack.dsytrd(
        rest, lower=True, lwork=_PANEL * len(rest)
    )
    return diagonal, beside, taus
