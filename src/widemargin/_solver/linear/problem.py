"""What the linear solvers take and give.

A model is f(x) = w·x + b. As in LIBLINEAR, b is `intercept_scaling` times the weight of a constant
column, and that weight is penalised like the others. A scaling of 0 fixes b at 0, and an infinite
one leaves it free.
"""

from dataclasses import dataclass

from widemargin._support.arrays import Floats
from widemargin._support.deadline import Deadline


@dataclass(frozen=True)
class Loss:
    """Σ costs[i] × (the distance of f(xᵢ) from the interval [lower[i], upper[i]]), or its square.

    The hinge's interval is [1, inf) or (-inf, -1], and regression's is y ± epsilon.
    """

    lower: Floats
    upper: Floats
    costs: Floats  # positive
    squared: bool


@dataclass(frozen=True)
class Limits:
    tol: float  # on the duality gap, as a share of the primal objective
    max_iter: int
    deadline: Deadline
    threads: int
    shrinking: bool = True  # read only by the solver over centres


@dataclass(frozen=True)
class LinearSolution:
    weights: Floats
    intercept: float
    duals: Floats  # a feasible β, one for each row; under the L2 penalty, w = Xᵀβ at the optimum
    primal: float
    gap: float
    steps: int
    status: int  # see _solver/certificate.py
