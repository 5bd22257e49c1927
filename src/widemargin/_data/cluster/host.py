"""The Dask actor that holds one worker's rows, and works on them at the client's request."""

import pickle
import threading
from concurrent.futures import CancelledError
from typing import Any

from widemargin._data.cluster.partitions import stacked


class Host:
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
