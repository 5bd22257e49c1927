"""On a worker: a shard's rows under the kernel, and each problem's variables on those rows.

The client calls the steps of a `Part`. It gives variables by their indices in the whole problem,
and sends the same lists to every shard, so each picks out its own.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widemargin._data import batches
from widemargin._data.cluster.hosts import Host
from widemargin._engines.dask.selection import Request, Summary, greatest, worst_violators
from widemargin._engines.dask.sums import Sums, panels_of, sums_for
from widemargin._kernels.base import BuiltIn
from widemargin._support.arrays import Flags, Floats, Integers

# The subset of the variables that a sum goes to: these two, or a shrunk one by its number.
ACTIVE, INEXACT = -1, -2
# In place of a subset: the sum is a seed's kernel with the active variables, for the next summary.
SIMILARITY = -3


@dataclass
class Subset:
    variables: Integers
    rows: Integers  # theirs, each once
    places: Integers  # each variable's place in `rows`
    panels: list[Any] | None = None  # the rows as the kernel takes them, if there is room


@dataclass
class Part:
    """One problem's variables on the rows of one shard."""

    indices: Integers  # each variable's place in the problem, in rising call
    rows: Integers  # in the shard
    linear: Floats
    low: Floats
    high: Floats
    group: NDArray[np.uint8]
    beta: Floats
    neg_gradient: Floats
    error: Floats  # how far each gradient may be from the truth
    is_exact: Flags  # whether it was computed afresh in float64, so that no better can be had
    subsets: dict[int, Subset] = field(default_factory=dict)
    drift: float = 0.0
    similarity: Floats | None = None

    def activate_all(self) -> None:
        self.subsets = {ACTIVE: self._subset(np.arange(len(self.indices)))}

    def move(self, indices: Integers, beta: Floats) -> None:
        own, variables = self._find(indices)
        self.beta[variables] = beta[own]

    def subtract(self, subset: Subset, sums: Floats, errors: Floats) -> None:
        at = subset.variables
        self.neg_gradient[at] = neg_gradient = self.neg_gradient[at] - sums[subset.places]
        self.error[at] += errors[subset.places] + 2.0**-53 * np.abs(neg_gradient)
        self.is_exact[at] = False
        self.drift = max(self.drift, errors.max())

    def reset(self, number: int) -> None:
        """Take a subset's gradient back to that of β = 0."""
        at = self.subsets[number].variables
        self.neg_gradient[at], self.error[at] = -self.linear[at], 2.0**-53 * np.abs(self.linear[at])

    def mark_exact(self, number: int) -> None:
        """Note that a subset's gradient has just been computed afresh in float64."""
        self.is_exact[self.subsets[number].variables] = True
        self.subsets.pop(INEXACT, None)

    def stretch(self, factor: float) -> None:
        at = self.subsets[ACTIVE].variables
        self.beta[at] *= factor
        self.neg_gradient[at] = factor * (self.neg_gradient[at] + self.linear[at]) - self.linear[at]
        self.error[at] = factor * self.error[at] + 2.0**-52 * np.abs(self.neg_gradient[at])
        self.is_exact[at] = False

    def shrink(self, number: int, top: Floats, bottom: Floats, working: Integers) -> None:
        """Set aside the variables that are in no violating pair."""
        at = self.subsets[ACTIVE].variables
        stays = self._is_needed(top, bottom, self._find(working)[1])
        self.subsets[number] = self._subset(at[~stays])
        self.subsets[ACTIVE] = self._subset(at[stays])

    def summarise(self, request: Request) -> Summary:
        at = self.subsets[ACTIVE].variables
        indices, group = self.indices[at], self.group[at]
        beta, neg_gradient = self.beta[at], self.neg_gradient[at]
        rises, falls = beta < self.high[at], beta > self.low[at]
        chosen = np.zeros(len(at), bool)
        chosen[np.searchsorted(at, self._find(request.kept)[1])] = True
        is_eligible = ~chosen & (indices % request.thinning == request.turn % request.thinning)
        top, bottom, free = np.full(2, -np.inf), np.full(2, np.inf), np.zeros((2, 2))
        for number in range(int(group.max(initial=0)) + 1):
            up, down = rises & (group == number), falls & (group == number)
            if up.any():
                best = np.where(up, neg_gradient, -np.inf).argmax()
                chosen[best], top[number] = True, neg_gradient[best]
            if down.any():
                best = np.where(down, neg_gradient, np.inf).argmin()
                chosen[best], bottom[number] = True, neg_gradient[best]
            free[:, number] = neg_gradient[up & down].sum(), np.count_nonzero(up & down)
            up, down = up & is_eligible, down & is_eligible
            chosen |= worst_violators(indices, neg_gradient, up, down, request.wanted)

        similarity, violators = np.zeros(len(at)), np.empty(0, np.intp)
        if self.similarity is not None:
            excess = neg_gradient - request.offsets[group]
            violators = np.flatnonzero((rises & (excess >= 0)) | (falls & (excess <= 0)))
            similarity[violators] = own = self.similarity[violators]
            chosen[violators[greatest(own, indices[violators], request.neighbours)]] = True
        is_idle = ~self._is_needed(request.top, request.bottom)
        drift, self.drift, self.similarity = self.drift, 0.0, None
        return Summary(
            top,
            bottom,
            indices[chosen],
            neg_gradient[chosen],
            similarity[chosen],
            rounding=self.error[at[rises & falls]].max(initial=0),
            drift=drift,
            free=free,
            active=int(np.count_nonzero(rises | falls)),
            idle=int(np.count_nonzero((rises | falls) & is_idle)),
            violators=len(violators),
            total_similarity=similarity.sum(),
            curvature=-(beta * (neg_gradient + self.linear[at])).sum(),
        )

    def reset_inexact(
        self, top: Floats, bottom: Floats, tol: float, share: float
    ) -> tuple[int, float]:
        """Reset the gradients that might be violations and are not known well enough.

        `share` is how much of a float32 bound to believe. Return their number, and the greatest
        error of the others that might be violations.
        """
        bound = self.error * np.where(self.is_exact, 1, share)
        least, most = np.minimum(top, bottom)[self.group], np.maximum(top, bottom)[self.group]
        rises, falls = self.beta < self.high, self.beta > self.low

        def might_violate(error: Floats) -> Flags:
            # Negated, so that a gradient which has overflowed counts too.
            is_low, is_high = self.neg_gradient + error < least, self.neg_gradient - error > most
            return (rises & ~is_low) | (falls & ~is_high)

        matters, is_known = might_violate(bound), self.is_exact | (bound <= 0.1 * tol)
        rounding = bound[matters & is_known].max(initial=0)
        if (matters & ~is_known).any():
            # Recomputing moves the extremes. A wider net spares a second pass over the support.
            matters = might_violate(1.1 * bound + tol)
        self.subsets[INEXACT] = self._subset(np.flatnonzero(matters & ~is_known))
        self.reset(INEXACT)
        return len(self.subsets[INEXACT].variables), rounding

    def gradient(self) -> tuple[Integers, Floats, Floats]:
        return self.indices, self.neg_gradient, self.error

    def _is_needed(self, top: Floats, bottom: Floats, working: Integers | None = None) -> Flags:
        active = self.subsets[ACTIVE]
        at = active.variables
        beta, neg_gradient, group = self.beta[at], self.neg_gradient[at], self.group[at]
        rises, falls = beta < self.high[at], beta > self.low[at]
        stays = rises & (falls | (neg_gradient >= bottom[group]))
        stays |= falls & (neg_gradient <= top[group])
        if working is not None:
            stays[np.searchsorted(at, working)] = True
        # A row's other variable costs nothing to keep, and a whole kernel row to restore.
        row_stays = np.zeros(len(active.rows), bool)
        row_stays[active.places[stays]] = True
        return row_stays[active.places]

    def _subset(self, variables: Integers) -> Subset:
        return Subset(variables, *np.unique(self.rows[variables], return_inverse=True))

    def _find(self, indices: Integers) -> tuple[Flags, Integers]:
        """Say which of these variables are here, and where."""
        places = np.searchsorted(self.indices, indices)
        own = places < len(self.indices)
        own[own] = self.indices[places[own]] == indices[own]
        return own, places[own]


class Call(NamedTuple):
    """A call of one of `Part`'s methods."""

    problem: int
    method: Any
    arguments: tuple[Any, ...]


class Sum(NamedTuple):
    """Subtract the kernel sum of some rows from a subset's negative gradient."""

    problem: int
    subset: int
    rows: Integers  # distinct and rising: of X until it is queued, then of the vectors sent with it
    weights: Floats
    single: bool


@dataclass
class Shard:
    sums: Sums | None  # None if no row here has weight
    most_held: int  # rows that may be kept in panels
    parts: list[Part]


def prepare(host: Host, kernel: BuiltIn, rows: Integers, far: float, spare_rows: int) -> None:
    """`rows` are those of the shard that have weight."""
    sums = sums_for(kernel, host.rows, rows, far, host.threads) if len(rows) else None
    host.state = Shard(sums, max(len(rows), spare_rows), [])


def install(host: Host, parts: list[Part]) -> None:
    host.state.parts = parts
    for part in parts:
        part.activate_all()


def run_calls(host: Host, calls: list[Call | Sum], sent: Any) -> list[Any]:
    """Carry out the calls in turn, and return the results of those that have one."""
    results = []
    # The loop ends on a gradient that has overflowed, and the estimator explains it.
    with np.errstate(all="ignore"):
        for call in calls:
            host.checkpoint()
            part = host.state.parts[call.problem]
            if isinstance(call, Call):
                results.append(call.method(part, *call.arguments))
                continue
            subset = part.subsets[ACTIVE if call.subset == SIMILARITY else call.subset]
            if not len(subset.rows):
                continue
            vectors = batches.take(sent, call.rows)
            found = _evaluate(host, subset, vectors, call.weights, call.single)
            if call.single and not np.isfinite(found).all():
                found = _evaluate(host, subset, vectors, call.weights, False)
            if call.subset == SIMILARITY:
                part.similarity = found[0][subset.places]
            else:
                part.subtract(subset, *found)
    return [result for result in results if result is not None]


def _evaluate(host: Host, subset: Subset, vectors: Any, weights: Floats, single: bool) -> Floats:
    shard: Shard = host.state
    assert shard.sums is not None
    panels: Iterable[Any] = subset.panels or panels_of(shard.sums, host.rows, subset.rows)
    if not subset.panels and _rows_held(shard) + len(subset.rows) <= shard.most_held:
        panels = subset.panels = list(panels)
    terms, found = shard.sums.terms(vectors, weights, single=single), []
    for panel in panels:
        host.checkpoint()
        found.append(shard.sums.evaluate(panel, terms))
    return np.concatenate(found, axis=1)


def _rows_held(shard: Shard) -> int:
    subsets = (subset for part in shard.parts for subset in part.subsets.values())
    return sum(len(subset.rows) for subset in subsets if subset.panels)
