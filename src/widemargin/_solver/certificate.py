"""What a fit says about its own result."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from widemargin import _native
from widemargin._engines.problem import Point, Problems, objectives
from widemargin._kernels.base import ASSUMED, SEMIDEFINITE, BuiltIn
from widemargin._support.arrays import Floats, Integers
from widemargin._support.forks import cached_property

# Model files hold these positions, so they never change.
STATUSES = ("optimal", "max_iter", "max_time", "stalled", "unchecked", "approximate")
OPTIMAL, MAX_ITER, MAX_TIME, STALLED, UNCHECKED, APPROXIMATE = range(6)
_WORST_FIRST = (UNCHECKED, STALLED, MAX_TIME, MAX_ITER, APPROXIMATE, OPTIMAL)
# The statuses of a fit that did all that it set out to do.
FINISHED = ("optimal", "approximate")

# The columns of a table, which has a line for each problem.
COLUMNS = STATUS, VIOLATION, DUAL, GAP, CONVEX = range(5)
GAP_ERROR = len(COLUMNS)  # a further one, for models over centres

# "optimal" promises that float64 finds a violation of at most this many times the tolerance.
PROMISE = 1.5
_SAMPLE_ROWS = 256
# Negative curvature, as a share of the greatest: what float32 entries could cause, and what
# makes the problem so far from convex that a fit must not be called optimal.
_NOISE, _SEVERE = 1e-5, 1e-2


@dataclass(frozen=True)
class Certificate:
    """Evidence of how close a model is to the optimum of its training problem.

    Every fitted SVM has one as ``certificate_``, and `certify` computes one from scratch. Usually
    you need only check that `status` is "optimal".

    Attributes
    ----------
    status : {"optimal", "approximate", "max_iter", "max_time", "stalled", "unchecked"}
        - "optimal" promises that `certify` finds a violation of at most ``1.5 * tol``.
        - "approximate" is for a Nyström model that is optimal over its centres, but is not
          proven to be that near the exact model.
        - "max_iter" and "max_time" name the limit that stopped the fit. The model is usable.
        - "stalled" means that float64 cannot prove the optimum, or that the kernel is clearly
          not positive semidefinite.
        - "unchecked" is for a model that was compressed, read from a LIBSVM file or converted by
          `widemargin.io.from_sklearn`. Its figures are NaN.
    kkt_violation : float
        The largest violation of the optimality (KKT) conditions, which is what the estimator's
        `tol` bounds. For the linear and Nyström models it is ``gap / primal``.
    primal, dual : float
        The primal and dual objectives. The optimum lies between them. LIBSVM prints ``-dual``.
    gap : float
        The duality gap, ``primal - dual``, which is never negative.
    gap_error : float
        Zero, unless `dual` and `gap` are estimated from a sample of the rows, as they are for a
        large `NystroemSVC` or `NystroemSVR`. It is then their standard error.
    convex : bool
        Whether meeting the KKT conditions proves a global optimum. It is False for a kernel that is
        not positive semidefinite in general, such as the sigmoid, and for your own kernel or matrix
        if a sample shows that it is not. The optimum may then be local, and `gap` bounds nothing.
    pairs : tuple of Certificate
        With three or more classes, a certificate for each problem that was solved, in the order of
        ``intercept_``. The whole then has the worst status and violation, and the summed
        objectives. Otherwise it is empty.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC
    >>> certificate = SVC().fit(*load_iris(return_X_y=True)).certificate_
    >>> certificate.status, len(certificate.pairs)
    ('optimal', 3)
    >>> round(certificate.primal, 1), round(certificate.dual, 1)
    (41.1, 41.1)
    """

    __module__ = "widemargin"

    status: str
    kkt_violation: float
    primal: float
    dual: float
    gap: float
    convex: bool
    _table: Floats = field(repr=False, compare=False)
    gap_error: float = 0.0

    @cached_property
    def pairs(self) -> tuple["Certificate", ...]:
        if len(self._table) == 1:
            return ()
        return tuple(summarise(line[None]) for line in self._table)


def tabulate(
    problems: Problems, point: Point, offsets: Floats, violation: Floats, status: Integers
) -> Floats:
    table = np.empty((len(problems), len(COLUMNS)))
    table[:, STATUS], table[:, VIOLATION], table[:, CONVEX] = status, violation, True
    table[:, DUAL : GAP + 1] = objectives(problems, point, offsets).T
    return table


def unchecked_table(problems: int, is_convex: bool) -> Floats:
    return np.tile([UNCHECKED, np.nan, np.nan, np.nan, is_convex], (problems, 1))


def summarise(table: Floats) -> Certificate:
    if len(table) == 1:
        worst = total = table[0].tolist()
    else:
        worst, total = table.max(axis=0).tolist(), table.sum(axis=0).tolist()
        if worst[STATUS] == APPROXIMATE:
            worst[STATUS] = next(each for each in _WORST_FIRST if each in table[:, STATUS])
    error = float(np.linalg.norm(table[:, GAP_ERROR])) if len(total) > GAP_ERROR else 0.0
    dual, gap = total[DUAL], total[GAP]
    status, convex = STATUSES[int(worst[STATUS])], total[CONVEX] == len(table)
    return Certificate(status, worst[VIOLATION], dual + gap, dual, gap, convex, table, error)


def qualify(
    table: Floats,
    kernel: BuiltIn,
    rows: Integers,
    support: Integers,
    matrix_of: Callable[[Integers], Floats],
) -> None:
    """Withdraw from the certificate's table whatever an indefinite kernel leaves unproven.

    The KKT conditions prove a global optimum if the kernel is positive semidefinite along
    directions that keep Σβ. Most are by construction. For others, a sample can only refute that.
    """
    if kernel._definiteness() >= SEMIDEFINITE:
        return
    sample = rows if len(rows) <= _SAMPLE_ROWS or len(support) < 3 else support
    sample = np.sort(sample[:: -(-len(sample) // _SAMPLE_ROWS)])
    exceeded = _native.core().negative_curvature(matrix_of(sample), np.array([_NOISE, _SEVERE]))
    table[:, CONVEX] = kernel._definiteness() == ASSUMED and not exceeded
    if exceeded == 2:
        table[table[:, STATUS] == OPTIMAL, STATUS] = STALLED
