"""All that the solver loop asks of an engine."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from widemargin._engines.problem import Point, Problems
from widemargin._support.arrays import Floats, Integers


class KktViolation(NamedTuple):
    violation: Floats
    rounding: Floats  # how far rounding may have moved the gradients that decide the violation


class Advance(NamedTuple):
    steps: Integers
    decrease: Floats  # of the objective


class Descent(Protocol):
    """A batch of problems on its way to the optimum.

    Each step takes the positions in the batch of the problems to act on, and its other arrays and
    its results have one entry for each of them.
    """

    def kkt_violation(self, chosen: Integers) -> KktViolation:
        """Measure the active variables. Rounding counts only if no more precision is to be had."""

    def shrink(self, chosen: Integers) -> None:
        """Set aside variables that sit safely at a bound."""

    def select(self, chosen: Integers) -> None:
        """Choose each working set from the active variables."""

    def solve_blocks(self, chosen: Integers, tol: Floats, most_steps: Integers) -> Advance:
        """Gather each working set's kernel matrix, and improve β on it.

        The result need be filled in only once `update` returns, so that an engine can wait there.
        """

    def update(self, chosen: Integers) -> None:
        """Bring the active variables' gradient up to date with the variables that moved."""

    def recheck(self, chosen: Integers, tol: Floats) -> KktViolation:
        """Restore all variables and measure them, within a tenth of `tol` if float64 can."""

    def point(self) -> Point:
        """Return β and the gradient, which holds for problems not moved since a recheck."""


class Engine(Protocol):
    """A data set under a kernel."""

    likes_batches: bool  # false if problems that advance together would evict one another's cache
    matrix_on: Callable[[Integers], Floats]  # the kernel matrix of a few rows

    def start(self, problems: Problems, tol: Floats) -> Descent: ...

    @property
    def shifts_intercepts(self) -> bool:
        """Whether the engine has shifted the data under a linear kernel."""

    def intercept_shifts(self, rows: Integers) -> Floats:
        """Return what a unit coefficient on each row takes off the intercept, for that shift."""
