"""Proximal Newton steps on a growing working set, until the duality gap closes."""

from collections.abc import Callable, Sequence

import numpy as np

from widemargin._solver.linear.l1 import objective
from widemargin._solver.linear.l1.steps import Design, Stepper
from widemargin._solver.linear.line_search import where_level
from widemargin._solver.linear.problem import Limits, Loss, Solution
from widemargin._solver.linear.stopping import Stopping, is_small
from widemargin._solver.linear.workers import share_out
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.blas import one_blas_thread

_FIRST_COLUMNS = 64
# As a multiple of the C at which the first feature enters.
_FIRST_STAGE = 1000
_MOST_STEPS_IN_STAGE = 15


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
        if (dual := objective.dual(costs, duals)) > best_dual:
            best_dual, best_duals = dual, duals
        # Only a whole step sets weights to exactly zero.
        if stopping.is_over(primal, best_dual, is_tidy=was_whole, is_advancing=share < 1):
            break
        checkpoint()
        stepper.is_careful |= stopping.idle_steps > 1

        is_near = objective.dual(share * costs, duals) > 0.5 * (penalty + share * losses)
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
    return 1.0 if last <= 0 else where_level(slope, first, last)
