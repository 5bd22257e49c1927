"""Asking every share of the rows the same thing, in this process or on a cluster's workers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from widemargin._data.cluster.hosts import Host
from widemargin._data.cluster.rows import ShardedRows
from widemargin._kernels.base import BuiltIn
from widemargin._solver.centres import basis
from widemargin._solver.centres.basis import Centres
from widemargin._solver.centres.problem import Problem
from widemargin._solver.centres.share import Share
from widemargin._support.arrays import Floats, Integers

Result = TypeVar("Result")


class Shares:
    """Rows that this process can read are one share."""

    def __init__(self, X: Any, threads: int) -> None:
        self._X, self._threads = X, threads

    @staticmethod
    def of(X: Any, threads: int) -> "Shares":
        return (_Shards if isinstance(X, ShardedRows) else Shares)(X, threads)

    def pose(self, centres: Centres, problem: Problem) -> None:
        where = self._X, self._threads, lambda: None
        self._share = Share(*where, centres.kernel, centres.vectors, problem, problem.rows)

    def despite_losses(self, task: Callable[[], Result]) -> Result:
        """Run a task that asks the shares, and again if they have lost what it had told them."""
        return task()

    def ask(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [method(self._share, *arguments)]

    def total(self, method: Callable[..., Any], *arguments: Any) -> Any:
        first, *others = self.ask(method, *arguments)
        return sum(others, first)

    def finish(self) -> Floats:
        """Return the duals, and free the shares."""
        return vars(self).pop("_share").duals()

    def sums_over(self, kernel: BuiltIn, vectors: Any, weights: Floats, rows: Integers) -> Floats:
        """See `basis.sums_over`."""
        return basis.sums_over(kernel, vectors, weights, self._X, rows, self._threads)


class _Shards(Shares):
    """A worker holds nothing that cannot be computed again from the model."""

    _X: ShardedRows

    def pose(self, centres: Centres, problem: Problem) -> None:
        self._centres, self._problem, self._X.tenant = centres, problem, None

    def despite_losses(self, task: Callable[[], Result]) -> Result:
        def run() -> Result:
            if self._X.tenant is not self:
                self._install()
            return task()

        return self._X.despite_losses(run)

    def _install(self) -> None:
        X, centres, requests = self._X, self._centres, []
        located = X.locate(self._problem.rows)
        for places, rows in located:
            own = self._problem[places]
            here = replace(own, rows=rows.astype(np.int32))
            requests.append((centres.kernel, centres.vectors, here, own.rows))
        X.hosts.ask(_install, requests)
        self._places, X.tenant = [places for places, _ in located], self

    def ask(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._X.hosts.ask(run_method, [(method, arguments)] * len(self._X.numbers))

    def finish(self) -> Floats:
        duals = np.empty(len(self._problem))
        for places, own in zip(self._places, self.ask(Share.duals), strict=True):
            duals[places] = own
        return duals

    def sums_over(self, kernel: BuiltIn, vectors: Any, weights: Floats, rows: Integers) -> Floats:
        def run() -> Floats:
            located = self._X.locate(rows)
            requests = [(kernel, vectors, weights[places], own) for places, own in located]
            return np.sum(self._X.hosts.ask(_sums_over, requests), axis=0)

        return self._X.despite_losses(run)


def _install(host: Host, *arguments: Any) -> None:
    host.state = Share(host.rows, host.threads, host.checkpoint, *arguments)


def run_method(host: Host, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return method(host.state, *arguments)


def _sums_over(host: Host, kernel: BuiltIn, vectors: Any, weights: Floats, rows: Any) -> Floats:
    return basis.sums_over(kernel, vectors, weights, host.rows, rows, host.threads)
