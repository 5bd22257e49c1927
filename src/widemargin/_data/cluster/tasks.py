"""Running one function on many items, on the workers."""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

Label = TypeVar("Label")

_TASKS_A_THREAD = 2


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
