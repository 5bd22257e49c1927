"""Solving every fold at one setting, starting from their solutions at another."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from widemargin._arrays import Floats, Integers
from widemargin._solver.deadline import Deadline
from widemargin._solver.engines.base import Engine
from widemargin._solver.formulations import Formulation
from widemargin._solver.loop import Ledger, descend
from widemargin._solver.optimality import Balance
from widemargin._solver.problem import Point, Problems, Samples

# Problems up to this size are polished like any small fit, so that equal models score equally.
_POLISHED = 128
# After a larger rise in C, the earlier solution is a worse start than none.
_MOST_GROWTH = 16
# Of the sum of |β|. If those at a bound hold less, the margin is all but hard and ignores C.
_BOUNDED_SHARE = 0.3


@dataclass(frozen=True)
class Solved:
    """One bundle at one setting."""

    C: float
    problems: Problems
    point: Point
    levels: Floats
    steps: Integers
    status: Integers

    @property
    def is_bounded(self) -> bool:
        """Whether C holds any variable back. If not, a larger C changes nothing."""
        beta, problems = self.point.beta, self.problems
        return bool(((beta != 0) & ((beta == problems.high) | (beta == problems.low))).any())


def solve_from(
    earlier: Solved | None,
    engine: Engine,
    formulation: Formulation,
    samples: Samples,
    *,
    same_kernel: bool,
    tol: Floats,
    max_iter: int,
    shrinking: bool,
    deadline: Deadline,
    report: Callable[[Ledger], None],
) -> Solved:
    C: float = formulation.C  # type: ignore[attr-defined]
    problems = formulation.pose(samples)
    if earlier and (C <= _MOST_GROWTH * earlier.C or not earlier.is_bounded):
        problems = _started_from(earlier, problems, C / earlier.C, same_kernel)
    problems = replace(problems, is_rough=bool(problems.sizes.max() > _POLISHED))
    descent, ledger = engine.start(problems, tol), Ledger(tol, max_iter, deadline)
    descend(descent, ledger, shrinking=shrinking, report=report)
    point = descent.point()
    levels = Balance.at(problems, point).levels
    return Solved(C, replace(problems, known=None), point, levels, ledger.steps, ledger.status)


def _started_from(earlier: Solved, problems: Problems, ratio: float, same_kernel: bool) -> Problems:
    """Scale β with C. Its gains follow by arithmetic, with no pass over the kernel."""
    before, point = earlier.problems, earlier.point
    at_high, at_low = point.beta == before.high, point.beta == before.low
    size = np.abs(point.beta)
    follows = problems.total(size * (at_high | at_low)) > _BOUNDED_SHARE * problems.total(size)
    each = np.where(follows | (ratio < 1), ratio, 1.0)
    factor = problems.spread(each)
    beta = np.clip(point.beta * factor, problems.low, problems.high)
    # A variable left a rounding error away from its bound would pass for free.
    np.copyto(beta, problems.high, where=at_high & (factor == ratio))
    np.copyto(beta, problems.low, where=at_low & (factor == ratio))
    if not same_kernel or point.error is None:
        return replace(problems, start=beta)
    gain = factor * (point.gain + before.linear) - problems.linear
    error = factor * point.error + 2**-50 * np.abs(gain)
    return replace(problems, start=beta, known=Point(beta, gain, error))
