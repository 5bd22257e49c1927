"""On a worker: a shard's rows under the kernel, and the parts of a batch that lie on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin._data import batches
from widemargin._data.cluster.hosts import Host
from widemargin._engines.dask.part import ACTIVE, LIKENESS, Part, Scope
from widemargin._engines.dask.sums import Sums, panels_of, sums_for
from widemargin._kernels.base import BuiltIn
from widemargin._support.arrays import Floats, Integers


class Step(NamedTuple):
    """A call of one of `Part`'s methods."""

    problem: int
    method: Any
    arguments: tuple[Any, ...]


class Sum(NamedTuple):
    """Lower a scope's gains by the kernel sum of some of the visiting rows."""

    problem: int
    scope: int
    places: Integers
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


def obey(host: Host, orders: list[Step | Sum], visitors: Any) -> list[Any]:
    """Carry out the orders in turn, and return the results of those that have one."""
    shard, X, results = host.state, host.rows, []
    # The loop ends on gains that have overflowed, and the estimator explains them.
    with np.errstate(all="ignore"):
        for order in orders:
            host.checkpoint()
            part = shard.parts[order.problem]
            if isinstance(order, Step):
                results.append(order.method(part, *order.arguments))
                continue
            scope = part.scopes[ACTIVE if order.scope == LIKENESS else order.scope]
            if not len(scope.rows):
                continue
            vectors = batches.take(visitors, order.places)
            found = _evaluate(host, shard, X, scope, vectors, order.weights, order.single)
            if order.single and not np.isfinite(found).all():
                found = _evaluate(host, shard, X, scope, vectors, order.weights, False)
            if order.scope == LIKENESS:
                part.likeness = found[0][scope.places]
            else:
                part.lower_neg_gradients(scope, *found)
    return [result for result in results if result is not None]


def _evaluate(
    host: Host, shard: Shard, X: Any, scope: Scope, vectors: Any, weights: Floats, single: bool
) -> Floats:
    assert shard.sums is not None
    panels: Iterable[Any] = scope.panels or panels_of(shard.sums, X, scope.rows)
    if not scope.panels and _rows_held(shard) + len(scope.rows) <= shard.most_held:
        panels = scope.panels = list(panels)
    terms, found = shard.sums.terms(vectors, weights, single=single), []
    for panel in panels:
        host.checkpoint()
        found.append(shard.sums.evaluate(panel, terms))
    return np.concatenate(found, axis=1)


def _rows_held(shard: Shard) -> int:
    scopes = (scope for part in shard.parts for scope in part.scopes.values())
    return sum(len(scope.rows) for scope in scopes if scope.panels)
