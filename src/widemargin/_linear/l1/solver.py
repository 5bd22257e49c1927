"""Proximal Newton steps on a growing working set, until the duality gap closes."""

from collections.abc import Callable, Sequence

import numpy as np

from widemargin._arrays import Floats, Integers, Rows
from widemargin._blas import one_blas_thread
from widemargin._linear.l1 import objective
from widemargin._linear.l1.steps import Design, Stepper
from widemargin._linear.line_search import where_level
from widemargin._linear.problem import Limits, Loss, Solution
from widemargin._linear.stopping import Stopping, is_small
from widemargin._linear.workers import share_out

_FIRST_COLUMNS = 64


def solve(
    X: Rows, losses: Sequence[Loss], intercept_scaling: float, limits: Limits
) -> list[Solution]:
    """Minimise each squared hinge loss plus the L1 norm. `objective` states the problem."""
    with one_blas_thread():
        design = Design(X, losses[0].costs, intercept_scaling)

        def solve_number(number: int, own: Limits, checkpoint: Callable[[], None]) -> Solution:
            with np.errstate(all="ignore"):
                return _solve(design, losses[number], Stopping(own, is_small(X)), checkpoint)

        return share_out(solve_number, len(losses), limits)


def _solve(
    design: Design, loss: Loss, stopping: Stopping, checkpoint: Callable[[], None]
) -> Solution:
    signs, costs, penalties = objective.signs_of(loss), loss.costs, design.penalties
    stepper = Stepper(design, costs)
    # The slack follows the steps and is never recomputed. It thereby keeps corrections that are
    # too small for the weights to hold, which the duals need when columns are large.
    weights, slack = np.zeros(len(penalties)), np.ones(len(signs))
    best_dual, best_duals, was_whole = 0.0, np.zeros(len(signs)), True
    while True:
        duals = 2 * costs * signs * np.maximum(slack, 0)
        pull = design.correlations(duals)
        primal = penalties @ np.abs(weights) + costs @ np.maximum(slack, 0) ** 2
        duals = _feasible(design, duals, pull)
        if (dual := objective.dual(costs, duals)) > best_dual:
            best_dual, best_duals = dual, duals
        # Only a whole step sets weights to exactly zero.
        if stopping.is_over(primal, best_dual, is_tidy=was_whole):
            break
        checkpoint()
        stepper.is_careful |= stopping.idle_steps > 1

        chosen, breach = _working_set(design, weights, pull)
        if not len(chosen):
            break
        tol = max(0.1 * breach, 0.1 * stopping.aim)
        step, change = stepper.step(chosen, weights[chosen], -pull[chosen], slack, tol)
        change *= signs
        length = _length(costs, slack, change, penalties[chosen], weights[chosen], step)
        weights[chosen] += length * step
        slack -= length * change
        was_whole = length == 1

    slack = np.maximum(1 - signs * (design.rows @ weights), 0)
    primal = float(penalties @ np.abs(weights) + costs @ slack**2)
    gap, normal = max(primal - best_dual, 0), weights[: design.features]
    intercept = float(weights[design.features :].sum() - design.centre @ normal)
    status = stopping.status(primal, gap)
    return Solution(normal, intercept, best_duals, primal, gap, stopping.steps, status)


def _feasible(design: Design, duals: Floats, pull: Floats) -> Floats:
    """Shrink the duals to meet their constraints, given Xᵀβ."""
    # Balancing the classes upsets large columns, so it is kept for when shrinking all will not do.
    if design.penalties[-1] > 1e-6:
        return duals / max(np.abs(pull / design.penalties).max(), 1)
    if (balanced := objective.balanced(duals, design.scaling)) is not duals:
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
    room = max(len(free), _FIRST_COLUMNS)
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
    return 1.0 if last <= 0 else where_level(slope, first, last)
