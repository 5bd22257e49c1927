"""The ``--scheduler`` option."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from typer import Option

_CONNECT_SECONDS = 10

Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on the Dask cluster there, such as tcp://host:8786."),
]


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Yield a client that fits and searches will use, or None without an address."""
    if address is None:
        yield None
        return
    from joblib import parallel_config

    from widemargin._data.cluster.client import await_workers, require_dask, require_same_release

    try:
        require_dask("--scheduler")
    except ModuleNotFoundError as error:
        raise ValueError(str(error)) from None
    from distributed import Client

    # The command says what went wrong in one line of its own.
    log = logging.getLogger("distributed")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        try:
            client = Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"--scheduler: no Dask scheduler answers at {address}: {error}"
            ) from None
        with client, parallel_config(backend="dask"):
            await_workers(client)
            require_same_release(client)
            yield client
    finally:
        log.setLevel(level)
