"""Three ways to solve one batch at rising values of C. `Solver.path` chooses among them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from widemargin._engines.cpu import CpuEngine
from widemargin._engines.problem import Point, Problems, Samples
from widemargin._solver.certificate import OPTIMAL
from widemargin._solver.formulations import CClassification, EpsilonRegression, Formulation
from widemargin._solver.solution import Solution
from widemargin._solver.starts import continued, gather, repeated
from widemargin._support.arrays import Floats
from widemargin._support.forks import cached_property
from widemargin._support.workers import Checkpoint

# Those whose bounds are proportional to C, and whose β sums to zero.
Boxed = CClassification | EpsilonRegression


@dataclass(frozen=True)
class Path:
    formulations: Sequence[Boxed]  # which differ only in C
    samples: Samples
    tol: Floats
    solve: Callable[[Formulation, Problems, Floats], Solution]

    @cached_property
    def _unit(self) -> Problems:
        return replace(self.formulations[0], C=1.0).pose(self.samples)

    def _at(self, C: float) -> Problems:
        return replace(self._unit, low=C * self._unit.low, high=C * self._unit.high)

    def in_turn(self, earlier: Solution | None, same_kernel: bool) -> Iterator[Solution]:
        """Start each from the solution before it."""
        for formulation in self.formulations:
            earlier = self._step(formulation, earlier, same_kernel)
            same_kernel = True
            yield earlier

    def _step(self, formulation: Boxed, earlier: Solution | None, same_kernel: bool) -> Solution:
        cold = formulation.pose(self.samples)
        problems = replace(cold, is_rough=True)
        if earlier:
            problems = continued(problems, earlier, formulation.C / _C_of(earlier), same_kernel)
        # The start is not worth keeping.
        return replace(self.solve(formulation, problems, self.tol), problems=cold)

    def all_at_once(self, most_entries: int) -> Iterator[Solution]:
        """Solve many values of C as one batch, from zero: a GPU has a program for each problem."""
        at_once = max(most_entries // len(self.samples.rows), 1)
        for first in range(0, len(self.formulations), at_once):
            some = self.formulations[first : first + at_once]
            copies = repeated(self._unit, len(some))
            Cs = np.repeat([each.C for each in some], len(self._unit.rows))
            problems = replace(copies, low=Cs * copies.low, high=Cs * copies.high, is_rough=True)
            found = self.solve(some[0], problems, np.tile(self.tol, len(some)))
            point = found.point
            assert point.error is not None
            whole = (point.beta, point.neg_gradient, point.error, found.offsets)
            parts = (np.split(each, len(some), -1) for each in (*whole, found.status, found.steps))
            for formulation, *own, offsets, status, steps in zip(some, *parts, strict=True):
                problems = self._at(formulation.C)
                yield Solution(formulation, problems, Point(*own), offsets, self.tol, status, steps)

    def on_kept_matrices(
        self, engine: CpuEngine, earlier: Solution | None, max_iter: int, checkpoint: Checkpoint
    ) -> Iterator[Solution]:
        """Walk each small problem along the whole path in the core, which keeps its matrix."""
        unit = self._unit
        start, C = (earlier.point.beta, _C_of(earlier)) if earlier else (unit.start, 1.0)
        Cs, status = np.array([each.C for each in self.formulations]), np.full(len(unit), OPTIMAL)
        lines = engine.small_paths(unit, start, C, Cs, self.tol, max_iter, checkpoint)
        for formulation, *own, offsets, steps in zip(self.formulations, *lines, strict=True):
            problems, point = self._at(formulation.C), Point(*own)
            found = Solution(formulation, problems, point, offsets[None], self.tol, status, steps)
            yield self._finished(formulation, found)

    def _finished(self, formulation: Boxed, found: Solution) -> Solution:
        """Hand the problems that the walk has given up on to the loop, and leave the others."""
        is_left = ~np.isfinite(found.offsets[0])
        if not is_left.any():
            return found
        problems = replace(found.problems, start=found.point.beta)
        variables = np.flatnonzero(is_left[problems.owners])
        some = replace(gather(problems, variables, problems.sizes[is_left]), is_rough=True)
        again = self.solve(formulation, some, self.tol[is_left])
        status = found.status.copy()
        status[is_left], found.offsets[:, is_left] = again.status, again.offsets
        found.steps[is_left] += again.steps
        found.point.beta[variables] = again.point.beta
        found.point.neg_gradient[variables] = again.point.neg_gradient
        return replace(found, status=status)


def _C_of(solution: Solution) -> float:
    assert isinstance(solution.formulation, Boxed)
    return solution.formulation.C
