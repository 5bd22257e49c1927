"""Where a solve has left a batch of problems, and all that can be read from there."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin._engines.problem import Balance, Point, Problems
from widemargin._solver.certificate import tabulate
from widemargin._solver.formulations import Formulation
from widemargin._support.arrays import Flags, Floats, Integers
from widemargin._support.forks import cached_property

# Of the worst-case bound on a gradient's rounding: what it hardly ever exceeds.
_LIKELY_SHARE = 1 / 64


@dataclass(frozen=True)
class Solution:
    """An entry is one row of one problem. It has one variable, or in regression two."""

    formulation: Formulation
    problems: Problems
    point: Point
    offsets: Floats  # (groups, problems)
    tol: Floats  # this and the next two have a value for each problem
    status: Integers
    steps: Integers

    @property
    def margin(self) -> Floats:
        """What β is divided by. If none has opened, any positive divisor keeps the signs."""
        margin = self.formulation.margin(self.offsets)
        return np.where(margin > 1e-100, margin, 1)

    @cached_property
    def coefficients(self) -> Floats:
        """One for each entry."""
        merged = self.formulation.merge(self.point.beta)
        return merged / self.problems.spread(self.margin) if self.formulation.has_margin else merged

    @property
    def intercepts(self) -> Floats:
        """For the rows as the engine holds them. `Solver.support` has those of the data."""
        intercepts = (self.offsets[0] + self.offsets[-1]) / 2
        return intercepts / self.margin if self.formulation.has_margin else intercepts

    @cached_property
    def values(self) -> Floats:
        """Each entry's decision value times the margin. The gradient gives it, with no kernel."""
        problems = self.problems
        sums = self.point.neg_gradient + problems.linear
        values = problems.spread(self.offsets.mean(axis=0)) - sums
        return values[:: self.formulation.variables_per_row]

    @cached_property
    def table(self) -> Floats:
        """The certificate, with a line for each problem."""
        violation = Balance.at(self.problems, self.point).violation(self.offsets)
        return tabulate(self.problems, self.point, self.offsets, violation, self.status)

    @property
    def is_free(self) -> Flags:
        """Which variables lie strictly between their bounds."""
        return (self.problems.low < self.point.beta) & (self.point.beta < self.problems.high)

    @cached_property
    def is_bounded(self) -> bool:
        """Whether C holds any variable back. If not, a larger C changes nothing."""
        return bool(((self.point.beta != 0) & ~self.is_free).any())

    def resumed(self) -> Problems:
        """Return the problems, starting where the solve has left them."""
        return replace(self.problems, start=self.point.beta, known=self.point)

    def inexact(self, held_out: Integers, problem: int, only_signs: bool) -> Integers:
        """Return the places among one problem's held-out entries whose values cannot be scored.

        They can violate nothing, so no recheck clears their rounding, and it grows with C.
        """
        if self.point.error is None:
            return np.empty(0, np.intp)
        errors = self.point.error[:: self.formulation.variables_per_row][held_out]
        harmless = self.tol[problem]
        if only_signs:
            harmless = np.maximum(harmless, np.abs(self.values[held_out]))
        return np.flatnonzero(~(_LIKELY_SHARE * errors <= harmless))


def early_offsets(problems: Problems, point: Point, offsets: Floats, stopped: Flags) -> Floats:
    """Replace the offsets of the stopped problems by those that make the primal objective least.

    Far from the optimum the free variables disagree, and their mean can put nearly every row
    on one side. The best offset is where the room to rise above it equals the room to fall below.
    With infinite bounds there is no such place, and the offsets stay.
    """
    offsets, width = offsets.copy(), problems.high - problems.low
    stopped = stopped & np.isfinite(problems.total(width + point.neg_gradient))
    if not stopped.any():
        return offsets
    for group, line in enumerate(offsets):
        member = problems.group == group
        places = np.flatnonzero(member & stopped[problems.owners])
        places = places[np.lexsort((-point.neg_gradient[places], problems.owners[places]))]
        owner = problems.owners[places]
        whole = problems.total(np.where(member, width, 0))
        wanted = problems.total(np.where(member, point.beta - problems.low, 0))
        # Filled from the greatest negative gradient down, their sum runs out at the offset.
        share = width[places] / whole[owner]
        before = share.cumsum() - share
        before -= before[np.searchsorted(owner, owner)]
        takes_some = before < wanted[owner] / whole[owner]
        reached = np.bincount(owner[takes_some], minlength=len(problems))
        first = np.searchsorted(owner, np.flatnonzero(stopped))
        line[stopped] = point.neg_gradient[places[first + np.maximum(reached[stopped] - 1, 0)]]
    return offsets
