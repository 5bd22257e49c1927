"""One actor on each worker: starting them, asking them, and noticing that one is gone."""

import pickle
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from widemargin._data.cluster.partitions import stacked

_POLL_SECONDS = 0.2
_FAREWELL_SECONDS = 2.0


class WorkerLost(Exception):
    """A worker has gone, and its rows and state with it."""


class Host:
    """The actor that holds one worker's rows, and works on them at the client's request."""

    def __init__(self, threads: int, *pieces: Any) -> None:
        self.rows = stacked(pieces)
        self.threads = threads
        self.state: Any = None  # whatever the requests keep here between them
        self._abandoned = threading.Event()

    def serve(self, request: bytes) -> bytes:
        """Answer ``(function, arguments)`` with ``function(self, *arguments)``, or its error."""
        import cloudpickle

        try:
            function, arguments = pickle.loads(request)
            return cloudpickle.dumps(function(self, *arguments))
        except Exception as error:
            return cloudpickle.dumps(error)

    def checkpoint(self) -> None:
        """Long requests call this often. It raises once the client has stopped waiting."""
        if self._abandoned.is_set():
            raise CancelledError

    async def abandon(self) -> None:
        """Being a coroutine, it does not queue behind the request that it is to stop."""
        self._abandoned.set()
        self.rows = self.state = None


class Hosts:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._futures: list[Any] = []
        self._actors: list[Any] = []

    def start(self, pieces: dict[str, list[Any]], threads: dict[str, int]) -> None:
        """Put these futures' rows on these workers."""
        for worker, own in pieces.items():
            self._futures.append(
                self._client.submit(
                    Host, threads[worker], *own, workers=[worker], actor=True, pure=False
                )
            )
        for future in self._futures:
            while not _is_done(future):
                # A task that is bound to a dead worker waits for ever.
                if not pieces.keys() <= self._client.nthreads().keys():
                    raise WorkerLost
            self._actors.append(future.result())

    def ask(self, function: Callable[..., Any], requests: Sequence[tuple[Any, ...] | None]) -> Any:
        """Return ``function(host, *request)`` from each host whose request is not None."""
        import cloudpickle

        packed: dict[int, bytes] = {}  # a request that goes to all is packed once
        calls = []
        for actor, request in zip(self._actors, requests, strict=True):
            if request is not None:
                if id(request) not in packed:
                    packed[id(request)] = cloudpickle.dumps((function, request))
                calls.append(self._call(actor, packed[id(request)]))
        replies = [pickle.loads(self._await(call)) for call in calls]
        for reply in replies:
            if isinstance(reply, Exception):
                raise reply
        return replies

    def close(self) -> None:
        """Stop whatever the workers are doing for us, and free their memory."""
        actors, futures, self._actors, self._futures = self._actors, self._futures, [], []
        if self._client.status != "running":
            return
        calls = []
        for actor, future in zip(actors, futures, strict=False):
            if future.status == "finished":
                with suppress(RuntimeError, ValueError):
                    calls.append(actor.abandon())
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for call in calls:
            with suppress(OSError):
                call.result(max(deadline - time.monotonic(), 0.01))
        self._client.cancel(futures, force=True)

    def _call(self, actor: Any, request: bytes) -> Any:
        self._require_all()
        try:
            return actor.serve(request)
        except (RuntimeError, ValueError) as error:  # Dask's words for a lost actor
            raise WorkerLost from error

    def _await(self, call: Any) -> bytes:
        while True:
            try:
                return call.result(_POLL_SECONDS)
            except TimeoutError:
                self._require_all()
            except OSError as error:
                raise WorkerLost from error

    def _require_all(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the Dask client was closed or lost its scheduler during the fit")
        if any(future.status != "finished" for future in self._futures):
            raise WorkerLost


def _is_done(future: Any) -> bool:
    from distributed import wait

    with suppress(TimeoutError):
        wait([future], _POLL_SECONDS)
    return future.done()
