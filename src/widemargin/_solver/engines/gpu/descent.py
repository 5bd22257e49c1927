"""The steps of the solver loop, as launches on the card. Only `update` and `recheck` wait."""

import numpy as np
import torch
import triton

from widemargin._arrays import Floats, Integers
from widemargin._solver.engines.base import Advance, Standing
from widemargin._solver.engines.gpu import card
from widemargin._solver.engines.gpu.matrices import Matrix
from widemargin._solver.engines.gpu.programs import selection, smo
from widemargin._solver.engines.gpu.programs.arrays import Blocks
from widemargin._solver.engines.gpu.variables import Variables
from widemargin._solver.engines.gpu.working_sets import WorkingSets, waves
from widemargin._solver.problem import Point, Problems

_SURVEY_STEP, _MOST_SURVEY_PARTS = 512, 128
TUNE: dict[str, float] = {
    "factor": 0.1,
    "slack": 0.0,
    "shrink_every": 8,
    "refresh": 50,
    "long": 30,
    "patience": 100,
}


class GpuDescent:
    """Float32 only steers. Every gain that a recheck measures has been computed in float64."""

    def __init__(self, matrix: Matrix, problems: Problems, tol: Floats) -> None:
        count = len(problems)
        self._matrix, self._tol = matrix, tol
        self._variables = Variables(problems)
        self._sets = WorkingSets(self._variables)
        box = problems.high - problems.low
        widest = problems.most(box)
        self._is_cone = bool(np.isinf(widest).all())
        rows, starts = problems.rows, problems.starts
        self._has_twins = (
            problems.groups == 1 and not (starts % 2).any() and (rows[::2] == rows[1::2]).all()
        )

        self._is_single = matrix.suits_float32(widest) & (tol >= 1e-5)
        self._violation, self._rounding = np.zeros((2, count))
        self._best = np.full(count, np.inf)
        self._rounds_since_best, self._corrections = np.zeros((2, count), np.int64)
        self._is_refreshed = np.zeros(count, bool)
        self._rounds = 0
        self._marks = np.zeros((count, problems.groups, selection.MARKS.value))
        self._outcomes = card.zeros(count, smo.OUTCOMES.value)
        self._waves: list[tuple[Integers, bool, Blocks]] = []

        everything = np.arange(count)
        self._marks_on_card = card.upload(self._marks)
        self._refresh(everything)
        self._measure(everything)

    def standing(self, chosen: Integers) -> Standing:
        return Standing(
            self._violation[chosen], np.where(self._is_single, 0, self._rounding)[chosen]
        )

    @card.explaining_faults()
    def shrink(self, chosen: Integers) -> None:
        # A sweep over all variables costs as much as a round's selection, so it is done seldom.
        is_due = (
            self._rounds % TUNE["shrink_every"] == TUNE["shrink_every"] - 1 and not self._is_cone
        )
        if is_due and self._variables.most_active[chosen].max() > self._sets.largest:
            self._variables.shrink(chosen, self._marks_on_card, self._sets.is_kept, TUNE["slack"])

    @card.explaining_faults()
    def select(self, chosen: Integers) -> None:
        size = self._sets.size_for(chosen)
        self._waves = [
            (own, single, self._sets.select(own, size, self._marks_on_card))
            for own, single in waves(chosen, self._is_single, self._sets.at_once(size))
        ]

    @card.explaining_faults()
    def solve_blocks(self, chosen: Integers, tol: Floats, most_steps: Integers) -> Advance:
        size, violation = self._sets.size_for(chosen), self._violation[chosen]
        # Solving a part much further is wasted, since the rest will move it again.
        share = np.where(self._variables.most_active[chosen] <= size, 0, TUNE["factor"])
        orders = np.zeros((len(self._tol), smo.ORDERS.value))
        steps = np.minimum(most_steps, TUNE["patience"] * size)
        orders[chosen] = np.array([violation, np.maximum(0.8 * tol, share * violation), steps]).T
        on_card = card.upload(orders)
        for _, single, blocks in self._waves:
            self._sets.solve(
                blocks, self._matrix, self._marks_on_card, on_card, self._outcomes, single=single
            )
        self._advance = Advance(np.zeros(len(chosen), np.int64), np.zeros(len(chosen)))
        return self._advance

    @card.explaining_faults()
    def update(self, chosen: Integers) -> None:
        for own, single, blocks in self._waves:
            self._matrix.subtract(self._variables, own, blocks.members.shape[1], single=single)
        if self._is_cone:
            self._variables.stretch(chosen)
        self._rounds += 1
        # Once in a long solve, so that its last stretch is not spent on a problem that is wrong.
        is_near = self._violation[chosen] < TUNE["refresh"] * self._tol[chosen]
        if (
            self._rounds > TUNE["long"]
            and (due := chosen[is_near & ~self._is_refreshed[chosen]]).size
        ):
            self._refresh(due)
            self._is_refreshed[due], self._best[due] = True, np.inf

        steps, decrease, reached = self._survey(chosen)[chosen].T
        self._advance.steps[:], self._advance.decrease[:] = steps, decrease
        is_better = self._violation[chosen] < self._best[chosen]
        self._best[chosen] = np.where(is_better, self._violation[chosen], self._best[chosen])
        waited = self._rounds_since_best[chosen] = np.where(
            is_better, 0, self._rounds_since_best[chosen] + 1
        )
        patience = 200 + 4 * self._variables.most_active[chosen] // self._sets.largest
        self._is_single[chosen] &= (reached > 0) & (steps > 0) & (waited <= patience)

    @card.explaining_faults()
    def recheck(self, chosen: Integers, tol: Floats) -> Standing:
        if self._has_twins:
            self._variables.cancel_twins(chosen)
        self._refresh(chosen)
        self._measure(chosen)
        # Moves that were far larger than β is now have left their rounding behind.
        if (blurred := chosen[~(self._rounding[chosen] <= 0.1 * tol)]).size:
            self._refresh(blurred, afresh=True)
            self._measure(blurred)
        violation = self._violation[chosen]
        self._best[chosen], self._rounds_since_best[chosen] = violation, 0
        self._corrections[chosen] += violation > tol
        self._is_single[chosen] &= (self._corrections[chosen] <= 4) & (tol >= 1e-5)
        return Standing(violation, self._rounding[chosen])

    def point(self) -> Point:
        return self._variables.point()

    def _refresh(self, chosen: Integers, *, afresh: bool = False) -> None:
        self._variables.rewind(chosen, afresh=afresh)
        self._matrix.subtract(self._variables, chosen, None, single=False)
        self._variables.remember(chosen)

    def _measure(self, chosen: Integers) -> None:
        """Which errors matter depends on the extremes, so those are found first."""
        self._survey(chosen)
        self._survey(chosen)

    def _survey(self, chosen: Integers) -> Floats:
        """Find where these problems stand. Return the blocks' outcomes, which share the copy."""
        variables = self._variables
        parts = triton.cdiv(int(variables.most_active[chosen].max()), 4 * _SURVEY_STEP)
        grid = (len(chosen), variables.groups, min(parts, _MOST_SURVEY_PARTS))
        findings = card.empty(*grid, selection.FINDINGS.value)
        selection.survey[grid](
            variables.batch,
            variables.listed(chosen),
            self._marks_on_card,
            findings,
            STEP=_SURVEY_STEP,
        )
        copy = card.download(torch.cat([findings.view(-1), self._outcomes.view(-1)]))
        top, bottom, total, free, rounding, counts = np.moveaxis(
            copy[: findings.numel()].reshape(findings.shape), -1, 0
        )
        top, bottom, free = top.max(axis=2), bottom.min(axis=2), free.sum(axis=2)
        level = np.where(free > 0, total.sum(axis=2) / free, (top + bottom) / 2)
        # Strictly between the extremes, so that each of them heads the list of its own side.
        level = np.clip(level, bottom + 0.01 * (top - bottom), top - 0.01 * (top - bottom))
        self._marks[chosen] = np.stack(
            [top, bottom, np.where(np.isfinite(level), level, 0)], axis=2
        )
        self._marks_on_card = card.upload(self._marks)
        violation = (top - bottom).max(axis=1)
        self._violation[chosen] = np.where(violation < np.inf, violation, np.nan)
        self._rounding[chosen] = rounding.max(axis=(1, 2))
        variables.most_active[chosen] = counts[:, 0, 0]
        return copy[findings.numel() :].reshape(self._outcomes.shape)
