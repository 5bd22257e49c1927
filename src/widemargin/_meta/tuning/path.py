"""Solving a bundle of folds along rising values of C, each from the last one's solution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from widemargin._engines.base import Engine
from widemargin._engines.cpu import CpuEngine
from widemargin._engines.optimality import Balance
from widemargin._engines.problem import Point, Problems, Samples
from widemargin._solver.certificate import OPTIMAL
from widemargin._solver.folds import gather
from widemargin._solver.formulations import CClassification, EpsilonRegression
from widemargin._solver.loop import ConvergenceMonitor, descend
from widemargin._support.arrays import Floats, Integers
from widemargin._support.caching import cached_property
from widemargin._support.deadline import Deadline
from widemargin._support.workers import Checkpoint

Boxed = CClassification | EpsilonRegression

# Problems of up to so many variables keep their kernel matrix along the whole path.
_RESIDENT = 700
# After a larger rise in C, the earlier solution is a worse start than none.
_MOST_GROWTH = 16
# Of the sum of |β|. If those at a bound hold less, scaling with C overshoots the solution.
_BOUNDED_SHARE = 0.8
# Kernel entries times values of C in one native call, which cannot be stopped from another thread.
_CALL_WORK = 2e7


@dataclass(frozen=True)
class Solved:
    """One bundle at one setting."""

    formulation: Boxed
    samples: Samples
    point: Point
    offsets: Floats
    steps: Integers
    status: Integers
    tol: Floats

    @cached_property
    def problems(self) -> Problems:
        return self.formulation.pose(self.samples)

    @cached_property
    def is_bounded(self) -> bool:
        """Whether C holds any variable back. If not, a larger C changes nothing."""
        beta, problems = self.point.beta, self.problems
        return bool(((beta != 0) & ((beta == problems.high) | (beta == problems.low))).any())


@dataclass(frozen=True)
class Path:
    engine: Engine
    samples: Samples
    most_rows: int  # of any problem in the search, so that bundling cannot change a result
    tol: Floats
    max_iter: int
    shrinking: bool
    checkpoint: Checkpoint

    def walk(
        self, stops: Sequence[Boxed], earlier: Solved | None, same_kernel: bool, deadline: Deadline
    ) -> Iterator[Solved]:
        """Solve formulations that differ only in C. `earlier` may differ in anything."""
        is_resident = self.most_rows * stops[0].variables_per_row <= _RESIDENT
        if is_resident and isinstance(self.engine, CpuEngine) and self.engine.likes_batches:
            for found in self._resident(self.engine, stops, earlier):
                is_done = np.isfinite(found.offsets).all()
                yield found if is_done else self._step(found.formulation, found, True, deadline)
            return
        for formulation in stops:
            earlier = self._step(formulation, earlier, same_kernel, deadline)
            same_kernel = True
            yield earlier

    def cold(self, stops: Sequence[Boxed], deadline: Deadline) -> Iterator[Solved]:
        """Start each from zero, as the refit will: an indefinite kernel has many local optima."""
        for formulation in stops:
            yield from self.walk([formulation], None, False, deadline)

    def abreast(
        self, stops: Sequence[Boxed], most_entries: int, deadline: Deadline
    ) -> Iterator[Solved]:
        """Solve many values of C as one batch, from zero: a card has a program for each problem."""
        unit = replace(stops[0], C=1.0).pose(self.samples)
        at_once = max(most_entries // len(self.samples.rows), 1)
        for first in range(0, len(stops), at_once):
            some = stops[first : first + at_once]
            count, variables = len(some), np.arange(len(unit.rows))
            copies = gather(unit, np.tile(variables, count), np.tile(unit.sizes, count))
            Cs = np.repeat([each.C for each in some], len(variables))
            problems = replace(copies, low=Cs * copies.low, high=Cs * copies.high, is_rough=True)
            point, monitor = self._descend(problems, np.tile(self.tol, count), deadline)
            assert point.error is not None
            parts = (
                point.beta,
                point.neg_gradient,
                point.error,
                *Balance.at(problems, point).offsets,
                monitor.steps,
                monitor.status,
            )
            for formulation, (*own, offsets, steps, status) in zip(
                some, zip(*(np.split(part, count) for part in parts), strict=True), strict=True
            ):
                yield Solved(
                    formulation, self.samples, Point(*own), offsets[None], steps, status, self.tol
                )

    def _descend(
        self, problems: Problems, tol: Floats, deadline: Deadline
    ) -> tuple[Point, ConvergenceMonitor]:
        descent, monitor = (
            self.engine.start(problems, tol),
            ConvergenceMonitor(tol, self.max_iter, deadline),
        )
        descend(descent, monitor, shrinking=self.shrinking, report=lambda _: self.checkpoint())
        return descent.point(), monitor

    def _resident(
        self, engine: CpuEngine, stops: Sequence[Boxed], earlier: Solved | None
    ) -> Iterator[Solved]:
        unit = replace(stops[0], C=1.0).pose(self.samples)
        start, C = (earlier.point.beta, earlier.formulation.C) if earlier else (unit.start, 1.0)
        Cs, parts = np.array([each.C for each in stops]), []
        # A single C is soon done, and one call shares it best among the threads.
        calls = np.cumsum(unit.sizes**2) * (len(Cs) - 1) // _CALL_WORK
        for first, stop in pairwise([0, *np.flatnonzero(np.diff(calls)) + 1, len(unit)]):
            self.checkpoint()
            own: Any = slice(unit.starts[first], unit.starts[stop])
            some, tol = gather(unit, own, unit.sizes[first:stop]), self.tol[first:stop]
            parts.append(engine.small_paths(some, start[own], C, Cs, tol, self.max_iter))
        found = map(np.hstack, zip(*parts, strict=True))
        status = np.full(len(unit), OPTIMAL)
        for formulation, beta, neg_gradient, offsets, steps in zip(stops, *found, strict=True):
            point = Point(beta, neg_gradient)
            yield Solved(formulation, self.samples, point, offsets[None], steps, status, self.tol)

    def _step(
        self, formulation: Boxed, earlier: Solved | None, same_kernel: bool, deadline: Deadline
    ) -> Solved:
        problems = replace(formulation.pose(self.samples), is_rough=True)
        if earlier:
            ratio = formulation.C / earlier.formulation.C
            if ratio <= _MOST_GROWTH or not earlier.is_bounded:
                problems = _started_from(earlier, problems, ratio, same_kernel)
        point, monitor = self._descend(problems, self.tol, deadline)
        offsets = Balance.at(problems, point).offsets
        steps, status = monitor.steps, monitor.status
        return Solved(formulation, self.samples, point, offsets, steps, status, self.tol)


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
    neg_gradient = factor * (point.neg_gradient + before.linear) - problems.linear
    error = factor * point.error + 2**-50 * np.abs(neg_gradient)
    return replace(problems, start=beta, known=Point(beta, neg_gradient, error))
