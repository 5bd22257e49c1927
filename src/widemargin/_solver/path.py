"""Three ways to solve one batch at rising values of C. `Solver.path` chooses among them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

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

# Kernel entries times values of C in one native call, which cannot be stopped from another thread.
_CALL_WORK = 2e7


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
        Cs, parts = np.array([each.C for each in self.formulations]), []
        # A single C is soon done, and one call shares it best among the threads.
        calls = np.cumsum(unit.sizes**2) * (len(Cs) - 1) // _CALL_WORK
        for first, stop in pairwise([0, *np.flatnonzero(np.diff(calls)) + 1, len(unit)]):
            checkpoint()
            part = slice(unit.starts[first], unit.starts[stop])
            some, tol = gather(unit, part, unit.sizes[first:stop]), self.tol[first:stop]
            parts.append(engine.small_paths(some, start[part], C, Cs, tol, max_iter))
        lines, status = map(np.hstack, zip(*parts, strict=True)), np.full(len(unit), OPTIMAL)
        for formulation, *own, offsets, steps in zip(self.formulations, *lines, strict=True):
            problems, point = self._at(formulation.C), Point(*own)
            found = Solution(formulation, problems, point, offsets[None], self.tol, status, steps)
            yield found if np.isfinite(offsets).all() else self._step(formulation, found, True)


def _C_of(solution: Solution) -> float:
    assert isinstance(solution.formulation, Boxed)
    return solution.formulation.C
