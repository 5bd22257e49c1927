"""The squared hinge loss under an L1 penalty.

    primal   |w|₁ + |b| / scaling + Σ costs × max(0, 1 - y f(x))²
    dual     Σ a - a² / (4 costs),  with β = y a,  a ≥ 0,  |Xᵀβ| ≤ 1  and  |Σβ| ≤ 1 / scaling

Proximal Newton steps, each a lasso on a growing working set of columns, close the duality gap.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import linalg, sparse

from widemargin._data.linalg import gram, updated_root
from widemargin._native import core
from widemargin._solver.linear.columns import centred, column_squares, scaled_rows
from widemargin._solver.linear.problem import Limits, LinearSolution, Loss
from widemargin._solver.linear.stopping import Stopping, is_small, share_out
from widemargin._solver.newton_parts import line_search
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.blas import one_blas_thread

# Past this many columns in a working set, no matrix is formed.
_MOST_PIVOTED = 3000
# Multiplications below which the surest method costs nothing to speak of.
_CHEAP = 2e6
# Shares of each column's norm that keep a root regular: what its method cannot resolve anyway.
_QR_RIDGE, _CHOLESKY_RIDGE = 1e-13, 1e-6
_FIRST_COLUMNS = 64
# As a multiple of the C at which the first feature enters.
_FIRST_STAGE = 1000
_MOST_STEPS_IN_STAGE = 15


def signs_of(loss: Loss) -> Floats:
    return np.where(np.isfinite(loss.lower), 1.0, -1.0)


def primal_objective(
    X: Rows, loss: Loss, scaling: float, weights: Floats, intercept: float
) -> float:
    slack = np.maximum(1 - signs_of(loss) * (X @ weights + intercept), 0)
    penalty = np.abs(weights).sum() + (abs(intercept) / scaling if scaling else 0)
    return float(penalty + loss.costs @ slack**2)


def feasible(X: Rows, loss: Loss, scaling: float, duals: Floats) -> Floats:
    """Return `duals`, shrunk as far as it takes to meet the constraints."""
    signs = signs_of(loss)
    duals = balanced_duals(signs * np.maximum(signs * duals, 0), scaling)
    return duals / max(np.abs(X.T @ duals).max(), 1)


def balanced_duals(duals: Floats, scaling: float) -> Floats:
    """Shrink the heavier class's duals until their sum is one that the intercept allows."""
    total = duals.sum()
    excess = abs(total) - (1 / scaling if scaling else math.inf)
    if not excess > 0:
        return duals
    heavier = np.sign(duals) == np.sign(total)
    return np.where(heavier, duals * max(1 - excess / abs(duals[heavier].sum()), 0), duals)


def dual_objective(costs: Floats, duals: Floats) -> float:
    sizes = np.abs(duals)
    return float(sizes @ (1 - sizes / (4 * costs)))


class Design:
    """The columns that the classes' problems share. The last is the intercept's, if any."""

    def __init__(self, X: Rows, costs: Floats, scaling: float) -> None:
        self.features, self.scaling = X.shape[1], scaling
        self.centre = np.zeros(self.features)
        if math.isinf(scaling):
            X, self.centre = centred(X, costs)
        self.is_sparse = sparse.issparse(X)
        self.penalties = np.ones(self.features)
        if scaling:
            self.penalties = np.append(self.penalties, 1 / scaling)
            parts = [X, np.ones((X.shape[0], 1))]
            X = sparse.hstack(parts, format="csr") if self.is_sparse else np.hstack(parts)
        self.rows = sparse.csr_array(X) if self.is_sparse else X
        self.columns = self.rows.tocsc() if self.is_sparse else X
        shares = costs / costs.sum()
        squares, means = column_squares(self.rows, shares), self.rows.T @ shares
        self.norms = np.sqrt(squares)
        # Products of such columns lose what tells them apart.
        self.has_offsets = (squares - means**2 < 1e-5 * squares).sum() > 1

    def correlations(self, duals: Floats) -> Floats:
        """Return Xᵀβ."""
        support = np.flatnonzero(duals)
        if 4 * len(support) < len(duals):
            return self.rows[support].T @ duals[support]
        return self.rows.T @ duals


class Stepper:
    """Takes coordinate steps while those are cheaper than exact ones, and then exact ones."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._core = core()
        self._pool = self._core.ThreadPool(1)
        self._sweeps_pay = design.is_sparse
        self.is_careful = design.has_offsets

    def step(
        self, chosen: Integers, weights: Floats, gradient: Floats, curvatures: Floats, tol: float
    ) -> tuple[Floats, Floats]:
        """Return the change in the chosen weights, of which the free ones come first, and in f."""
        design, size = self._design, len(chosen)
        step, curved = np.zeros(size), np.flatnonzero(curvatures)
        penalties = design.penalties[chosen]
        lasso = (self._pool, gradient, penalties, weights, step)
        part = design.columns[:, chosen] if design.is_sparse else None
        can_pivot, is_done = size <= _MOST_PIVOTED, False
        is_cheap = (len(curved) + size) * size**2 < _CHEAP
        if not can_pivot or (self._sweeps_pay and not is_cheap):
            columns = sparse.csc_array(design.rows[:, chosen]) if part is None else part
            # About what the exact step would cost.
            work = 20 * columns.nnz + columns.nnz**2 / len(curvatures) + size**3 / 10
            is_done = self._sweeps_pay = self._core.sweep_lasso(
                *lasso,
                columns.data,
                columns.indices.astype(np.int64, copy=False),
                columns.indptr.astype(np.int64, copy=False),
                curvatures,
                tol,
                min(work, 3e8),
            )
        if can_pivot and not is_done:
            rows = design.rows[curved].take(chosen, 1) if part is None else part.tocsr()[curved]
            rows = scaled_rows(rows, np.sqrt(curvatures[curved]))
            norms = design.norms[chosen] * math.sqrt(curvatures.sum() or 1)
            root = _root(rows, np.where(norms > 0, norms, 1), self.is_careful or is_cheap)
            free = int(np.count_nonzero((weights != 0) | (penalties == 0)))
            self._core.pivot_lasso(*lasso, root, free, min(10 * size + 50, 10**9 // size**2))
        if part is not None:
            return step, part @ step
        whole = np.zeros(len(design.penalties))
        whole[chosen] = step
        return step, design.rows @ whole


def _root(rows: Rows, norms: Floats, is_careful: bool) -> Floats:
    """Return an upper triangular R with RᵀR = rowsᵀrows, but for a ridge."""
    if not is_careful:
        matrix = gram(rows)
        matrix.flat[:: len(norms) + 1] += (_CHOLESKY_RIDGE * norms) ** 2
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return np.ascontiguousarray(factor.T)
    return np.ascontiguousarray(updated_root(np.diag(_QR_RIDGE * norms), rows))


def solve(
    X: Rows, losses: Sequence[Loss], intercept_scaling: float, limits: Limits
) -> list[LinearSolution]:
    """Minimise each squared hinge loss plus the L1 norm."""
    with one_blas_thread():
        design = Design(X, losses[0].costs, intercept_scaling)

        def solve_number(
            number: int, own: Limits, checkpoint: Callable[[], None]
        ) -> LinearSolution:
            with np.errstate(all="ignore"):
                return _solve(design, losses[number], Stopping(own, is_small(X)), checkpoint)

        return share_out(solve_number, len(losses), limits)


def _solve(
    design: Design, loss: Loss, stopping: Stopping, checkpoint: Callable[[], None]
) -> LinearSolution:
    signs, costs, penalties = signs_of(loss), loss.costs, design.penalties
    stepper = Stepper(design)
    # The slack follows the steps and is never recomputed. It thereby keeps corrections that are
    # too small for the weights to hold, which the duals need when columns are large.
    weights, slack = np.zeros(len(penalties)), np.ones(len(signs))
    # Rows that a step has run into keep some curvature for a while, or the next would do so again.
    caution, has_overshot = np.zeros(len(signs)), False
    best_dual, best_duals, was_whole = 0.0, np.zeros(len(signs)), True
    # Aimed straight at a large C, steps overshoot and fill the working set, so C rises in stages.
    steepest = np.abs(design.correlations(2 * costs * signs)[: design.features]).max()
    share, steps_in_stage = _FIRST_STAGE / max(steepest, _FIRST_STAGE), 0
    while True:
        duals = 2 * share * costs * signs * np.maximum(slack, 0)
        pull = design.correlations(duals)
        penalty, losses = penalties @ np.abs(weights), costs @ np.maximum(slack, 0) ** 2
        primal, duals = penalty + losses, _feasible(design, duals, pull)
        if (dual := dual_objective(costs, duals)) > best_dual:
            best_dual, best_duals = dual, duals
        # Only a whole step sets weights to exactly zero.
        if stopping.is_over(primal, best_dual, is_tidy=was_whole, is_advancing=share < 1):
            break
        checkpoint()
        stepper.is_careful |= stopping.idle_steps > 1

        is_near = dual_objective(share * costs, duals) > 0.5 * (penalty + share * losses)
        if share < 1 and (is_near or steps_in_stage >= _MOST_STEPS_IN_STAGE):
            # While the losses outweigh the penalty, the classes overlap and C matters little.
            raised = min(4 * share * max(share * losses / penalty, 1), 1)
            share, pull, steps_in_stage = raised, pull * (raised / share), 0
        steps_in_stage += 1

        chosen, breach = _working_set(design, weights, pull)
        if not len(chosen):
            break
        tol = max(0.1 * breach, 0.1 * stopping.aim)
        curvatures = 2 * share * costs * np.where(slack > 0, 1, caution)
        step, change = stepper.step(chosen, weights[chosen], -pull[chosen], curvatures, tol)
        change *= signs
        length = _length(share * costs, slack, change, penalties[chosen], weights[chosen], step)
        has_overshot |= length < 1
        caution = np.where(caution > 1e-4, 0.3 * caution, 0)
        caution[(np.maximum(slack, slack - change) > 0) & has_overshot] = 0.1
        weights[chosen] += length * step
        slack -= length * change
        was_whole = length == 1

    slack = np.maximum(1 - signs * (design.rows @ weights), 0)
    primal = float(penalties @ np.abs(weights) + costs @ slack**2)
    gap, normal = max(primal - best_dual, 0), weights[: design.features]
    intercept = float(weights[design.features :].sum() - design.centre @ normal)
    status = stopping.status(primal, gap)
    return LinearSolution(normal, intercept, best_duals, primal, gap, stopping.steps, status)


def _feasible(design: Design, duals: Floats, pull: Floats) -> Floats:
    """Shrink the duals to meet their constraints, given Xᵀβ."""
    # Balancing the classes upsets large columns, so it is kept for when shrinking all will not do.
    if design.penalties[-1] > 1e-6:
        return duals / max(np.abs(pull / design.penalties).max(), 1)
    if (balanced := balanced_duals(duals, design.scaling)) is not duals:
        pull = design.correlations(balanced)
    return balanced / max(np.abs(pull[: design.features]).max(), 1)


def _working_set(design: Design, weights: Floats, pull: Floats) -> tuple[Integers, float]:
    """Return the free columns, then those that most want to join them; and the worst breach."""
    penalties = design.penalties
    is_free = (weights != 0) | (penalties == 0)
    free = np.flatnonzero(is_free)
    others = np.flatnonzero((np.abs(pull) > 0.9 * penalties) & ~is_free)
    excess = np.abs(pull[others]) - penalties[others]
    imbalance = np.abs(pull[free] - penalties[free] * np.sign(weights[free]))
    breach = max(excess.max(initial=0), imbalance.max(initial=0))
    room = max(len(free) // 2, _FIRST_COLUMNS)
    if len(others) > room:
        others = others[np.sort(np.argpartition(-excess / design.norms[others], room)[:room])]
    return np.concatenate([free, others]), breach


def _length(
    costs: Floats, slack: Floats, change: Floats, penalties: Floats, weights: Floats, step: Floats
) -> float:
    """Return the share of the step to take: all of it, if that gains a fair part of its promise."""
    before, after = np.maximum(slack, 0), np.maximum(slack - change, 0)
    moved = weights + step
    stays = np.sign(moved) == np.sign(weights)
    growth = penalties @ np.where(stays, np.sign(weights) * step, np.abs(moved) - np.abs(weights))
    promise = growth - 2 * (costs * before) @ change
    rounding = 1e-15 * (costs @ before**2 + penalties @ np.abs(weights))
    if growth + costs @ ((after - before) * (after + before)) <= 0.1 * promise + rounding:
        return 1.0

    touched = np.flatnonzero(before + after)
    slack, change, rates = slack[touched], change[touched], 2 * costs[touched] * change[touched]
    leaving = np.where(weights != 0, np.sign(weights), np.sign(step))

    def slope(t: float) -> float:
        sides = np.sign(weights + t * step)
        sides = np.where(sides != 0, sides, leaving)
        return float((penalties * sides) @ step - rates @ np.maximum(slack - t * change, 0))

    first, last = slope(0), slope(1)
    if first >= 0:
        return 0.0
    return 1.0 if last <= 0 else line_search(slope, first, last)
