"""The Dask client: finding it, checking that its cluster can run our code, and giving it tasks."""

import pickle
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from widemargin._support.errors import require_extra

Label = TypeVar("Label")

_WORKER_SECONDS, _REPLACEMENT_SECONDS = 60.0, 5.0
_TASKS_A_THREAD = 2


def require_dask(purpose: str) -> None:
    require_extra("dask", purpose, "dask", "distributed")


def current_client() -> Any:
    require_dask("Training on a Dask collection")
    from distributed import get_client

    try:
        client = get_client()
    except ValueError:
        raise ValueError(
            "X is a Dask collection, but there is no Dask client to train it on. Start one with "
            "dask.distributed.Client(), or pass X.compute() to train on this machine"
        ) from None
    if client.asynchronous:
        raise ValueError("fit waits for the cluster, so it needs a Client that is not asynchronous")
    return client


def await_workers(client: Any, expected: int = 1) -> dict[str, int]:
    """Return each worker's threads. Those that are expected and missing get a moment to return."""
    started = time.monotonic()
    while True:
        threads, waited = client.nthreads(), time.monotonic() - started
        if threads and (len(threads) >= expected or waited > _REPLACEMENT_SECONDS):
            return threads
        if waited > _WORKER_SECONDS:
            raise ConnectionError(f"the Dask cluster has had no workers for {waited:.0f} seconds")
        time.sleep(0.1)


def require_same_release(client: Any) -> None:
    """Without this, the first task would fail with a traceback about unpickling."""

    # Being nested, it travels as code and not by its name.
    def release() -> str | None:
        try:
            from widemargin import __version__
        except ImportError:
            return None
        return __version__

    # A worker that dies meanwhile is left out.
    answers = client.run(release, on_error="ignore")
    found = {f"worker {address}": each for address, each in answers.items()}
    for where, theirs in {"scheduler": client.run_on_scheduler(release), **found}.items():
        if theirs != release():
            has = "lacks widemargin" if theirs is None else f"has widemargin {theirs}"
            raise ValueError(f"the Dask {where} {has}. Install {release()} there, as it is here")


def joblib_client() -> Any:
    """Return the client of joblib's Dask back end, if that is active and this is not its task."""
    if "distributed" not in sys.modules:
        return None
    from distributed import Client, get_worker
    from joblib.parallel import get_active_backend

    client = getattr(get_active_backend()[0], "client", None)
    try:
        get_worker()
    except ValueError:
        return client if isinstance(client, Client) else None
    return None


def shared(client: Any, value: Any) -> Any:
    """Return a future of a value that many tasks need. Unlike scattered data, it is never lost."""
    import cloudpickle

    return _submit(client, pickle.loads, cloudpickle.dumps(value))


def map_groups(
    client: Any, function: Callable[[Any], Any], groups: Iterable[tuple[Label, Iterable[Any]]]
) -> Iterator[tuple[Label, list[Any]]]:
    """Yield each group's label and its items' results, in order, reading only a little ahead."""
    remote, most = shared(client, function), _TASKS_A_THREAD * sum(client.nthreads().values())
    pending: deque[tuple[Label, list[Any]]] = deque()
    for label, items in groups:
        # As an argument, an item would be taken apart, and its strings read as names of tasks.
        pending.append((label, [_submit(client, partial(_call, item), remote) for item in items]))
        while sum(len(futures) for _, futures in pending) - len(pending[0][1]) > most:
            label, futures = pending.popleft()
            yield label, [future.result() for future in futures]
    for label, futures in pending:
        yield label, [future.result() for future in futures]


def map_items(client: Any, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    ((_, results),) = map_groups(client, function, [(None, items)])
    return results


def _submit(client: Any, function: Callable[..., Any], argument: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, argument, pure=False)


def _call(item: Any, function: Callable[[Any], Any]) -> Any:
    return function(item)
