"""Whether a point that meets the KKT conditions is the global optimum.

It is if the kernel is positive semidefinite along directions that keep Σβ. Most kernels are by
construction. For the others, a sample can refute that, but never prove it.
"""

from collections.abc import Callable

import numpy as np

from widemargin._kernels.base import ASSUMED, SEMIDEFINITE, BuiltIn
from widemargin._solver.certificate import CONVEX, OPTIMAL, STALLED, STATUS
from widemargin._support.arrays import Floats, Integers

_SAMPLE_ROWS = 256
# Negative curvature, as a share of the greatest: what float32 entries could cause, and what
# makes the problem so far from convex that a fit must not be called optimal.
_NOISE, _SEVERE = 1e-5, 1e-2


def qualify(
    table: Floats,
    kernel: BuiltIn,
    rows: Integers,
    support: Integers,
    matrix_of: Callable[[Integers], Floats],
) -> None:
    """Withdraw from the certificate's table whatever the kernel's curvature puts in doubt."""
    if kernel._definiteness() >= SEMIDEFINITE:
        return
    sample = rows if len(rows) <= _SAMPLE_ROWS or len(support) < 3 else support
    sample = np.sort(sample[:: -(-len(sample) // _SAMPLE_ROWS)])
    K = matrix_of(sample)
    rounding = 1e-13 * len(K) * np.abs(K).max()
    K = K - K.mean(axis=0)
    eigenvalues = np.linalg.eigvalsh(K - K.mean(axis=1)[:, None])
    bend, greatest = -eigenvalues[0] - rounding, np.abs(eigenvalues).max()
    table[:, CONVEX] = kernel._definiteness() == ASSUMED and bend <= _NOISE * greatest
    if bend > _SEVERE * greatest:
        table[table[:, STATUS] == OPTIMAL, STATUS] = STALLED
