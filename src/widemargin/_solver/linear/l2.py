"""Linear models under the L2 penalty: minimise ½‖w‖² + a loss."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._solver.certificate import MAX_ITER, MAX_TIME, OPTIMAL, STALLED
from widemargin._solver.linear.curvature import factoring_cycles
from widemargin._solver.linear.design import Design, dot, medians
from widemargin._solver.linear.newton import Newton
from widemargin._solver.linear.objective import judged
from widemargin._solver.linear.problem import Limits, LinearSolution, Loss
from widemargin._solver.linear.stopping import share_out
from widemargin._support.arrays import Rows

# Problems with no more entries than this are solved as far as float64 allows.
_SMALL = 20_000
_MOST_PASSES = 150
# Judged solutions in a row that fail to narrow the gap, before and after `tol` is met.
_PATIENCE, _POLISHING_PATIENCE = 25, 4
# A relative gap that counts as met for that purpose, however small `tol` is.
_NEAR_ROUNDING = 1e-12
_MOST_PASSES_A_ROUND = 15


def solve(
    X: Rows, losses: Sequence[Loss], intercept_scaling: float, limits: Limits
) -> list[LinearSolution]:
    """Solve one problem for each loss, over the same rows."""
    if sparse.issparse(X) and X.shape[1] > X.nnz > 0:
        used = np.unique(X.indices)
        narrow = solve(batches.without_empty_columns(X)[0], losses, intercept_scaling, limits)
        weights = np.zeros((len(losses), X.shape[1]))
        weights[:, used] = [each.weights for each in narrow]
        return [replace(each, weights=line) for each, line in zip(narrow, weights, strict=True)]
    design = Design.of(X, medians(X), _native.core().ThreadPool(limits.threads))

    def solve_number(number: int, own: Limits, checkpoint: Callable[[], None]) -> LinearSolution:
        rows = design.on_threads(own.threads)
        return solve_on(rows, losses[number], intercept_scaling, own, checkpoint)

    return share_out(solve_number, len(losses), limits)


def solve_on(
    design: Design,
    loss: Loss,
    scaling: float,
    limits: Limits,
    checkpoint: Callable[[], None] = lambda: None,
) -> LinearSolution:
    """Return the best model that the limits allow. Steps are Newton's, or passes over the rows."""
    # Going a little beyond `tol` costs a step or two, and a row's value gains more than that.
    aim = (
        min(limits.tol, 1e-20 if loss.squared else 1e-12)
        if design.entries <= _SMALL
        else limits.tol / 10
    )
    with np.errstate(all="ignore"):
        best = _start(design, loss, scaling)
        if not math.isfinite(best.primal):
            raise ValueError("the objective overflows float64: scale the targets, or lower C")
        steps, idle, status = 0, 0, STALLED
        search = _Search(design, loss, scaling, best)
        rounds = search.rounds(aim, min(_passes(design, loss), limits.max_iter // 2))
        while not best.gap <= aim * best.primal:
            if steps >= limits.max_iter or (steps > 0 and limits.deadline.has_passed()):
                status = MAX_ITER if steps >= limits.max_iter else MAX_TIME
                best = _joined(best, search.latest())
                break
            checkpoint()
            found, work = next(rounds)
            steps += work
            if found is None:
                continue
            before, best = best, _joined(best, found)
            risen = best.primal - best.gap > 1.1 * (before.primal - before.gap)
            idle = 0 if best.gap < 0.9 * before.gap or risen or search.is_sweeping else idle + 1
            is_polishing = best.gap <= max(limits.tol, _NEAR_ROUNDING) * best.primal
            if idle >= (_POLISHING_PATIENCE if is_polishing else _PATIENCE):
                break
    return replace(best, steps=steps, status=OPTIMAL if _proven(best, limits) else status)


class _Search:
    """Sweeps for as long as they cost less than Newton's method would, and then that."""

    def __init__(self, design: Design, loss: Loss, scaling: float, start: LinearSolution) -> None:
        self._problem, self._last = (design, loss, scaling), start
        self._newton: Newton | None = None

    @property
    def is_sweeping(self) -> bool:
        return self._newton is None

    def latest(self) -> LinearSolution:
        return self._newton.solution() if self._newton else self._last

    def rounds(self, aim: float, passes: int) -> Iterator[tuple[LinearSolution | None, int]]:
        """The caller holds this: stored here, it would keep the arrays in a reference cycle."""
        for found, work in sweeps(*self._problem, self._last, aim, passes) if passes else ():
            self._last = found if found.primal < self._last.primal else self._last
            yield found, work
        self._newton = Newton(*self._problem, self._last)
        yield from ((each, 1) for each in self._newton.rounds(aim))


def _passes(design: Design, loss: Loss) -> int:
    """Return how many passes of sweeps are worth trying."""
    if design.entries <= _SMALL:
        return 0
    side, terms = sorted((design.size, design.width))
    steps = 3 if loss.squared else 20
    passes = steps * factoring_cycles(side, terms, design.entries) / (10 * design.entries)
    return int(min(passes, _MOST_PASSES)) if passes > 30 else 0


def _start(design: Design, loss: Loss, scaling: float) -> LinearSolution:
    intercept = 0.0
    if math.isinf(scaling):
        middles = (loss.lower + loss.upper) / 2
        intercept = float(np.median(middles)) if np.isfinite(middles).all() else 0.0
    return judged(
        design, loss, scaling, np.zeros(design.width - 1), intercept, np.zeros(design.size)
    )


def _joined(best: LinearSolution, found: LinearSolution) -> LinearSolution:
    """Return the better model of the two, with the better duals."""
    if not (math.isfinite(found.primal) and math.isfinite(found.gap)):
        return best
    # Near the optimum, gaps are known far better than differences of objectives.
    if found.gap < best.gap and found.primal <= best.primal * (1 + 1e-12):
        if found.primal - found.gap >= (best.primal - best.gap) - 1e-12 * best.primal:
            return found
        return replace(found, duals=best.duals, gap=best.gap - (best.primal - found.primal))
    if found.primal < best.primal * (1 - 1e-12):
        return replace(found, duals=best.duals, gap=max(best.gap - best.primal + found.primal, 0))
    bound = found.gap + best.primal - found.primal
    if bound < best.gap - 1e-12 * best.primal:
        return replace(best, duals=found.duals, gap=max(bound, 0))
    return best


def _proven(solution: LinearSolution, limits: Limits) -> bool:
    return solution.gap <= limits.tol * solution.primal


def sweeps(
    design: Design, loss: Loss, scaling: float, start: LinearSolution, aim: float, most_passes: int
) -> Iterator[tuple[LinearSolution, int]]:
    """Yield each round of coordinate ascent on the dual, and its work in passes over all rows.

    `start` has no weights. Rounds are sized to reach a relative gap of `aim` in few of them.
    """
    free = math.isinf(scaling)
    squares = design.squares()
    # A free intercept makes the shifts irrelevant. It moves as if it had a typical row's scale.
    shifts = np.zeros_like(design.shifts) if free else design.shifts
    square = 0.1 * float(squares.mean() - 1) + 1e-10 if free else scaling * scaling
    leans = design.times(np.append(shifts, 0)) if shifts.any() else np.zeros(design.size)
    lift = dot(shifts, shifts) + square - 1
    duals, pulled = np.zeros(design.size), np.zeros(design.width)
    offset = start.intercept
    target = 0.03 * start.primal / loss.costs.sum()
    target = math.sqrt(0.03 * target) if loss.squared else target
    while most_passes > 0:
        offset, violation, visits = design.core.sweep(
            design.pool,
            design.native,
            loss.lower,
            loss.upper,
            loss.costs,
            loss.squared,
            squares,
            leans,
            lift,
            duals,
            pulled,
            offset,
            free,
            target,
            float(min(most_passes, _MOST_PASSES_A_ROUND) * design.size),
            most_passes,
        )
        passes = min(math.ceil(visits / design.size), most_passes)
        most_passes -= passes
        weights = pulled[:-1] + pulled[-1] * shifts
        intercept = offset - dot(weights, design.shifts) if free else square * pulled[-1]
        solution = judged(design, loss, scaling, weights, float(intercept), duals)
        yield solution, passes
        # The gap falls with the violation, or under a squared loss with its square.
        share = aim * solution.primal / solution.gap
        target = violation * min(0.5 * (math.sqrt(share) if loss.squared else share), 0.5)
