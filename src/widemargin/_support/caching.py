"""A `cached_property` without a lock.

Python 3.11's has one for all instances of a class. It makes threads wait for one another's models,
and a child that is forked while a thread holds it waits for ever.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property  # noqa: TID251
else:

    class cached_property:
        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __set_name__(self, owner: type, name: str) -> None:
            self._name = name

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            # Threads that compute it at the same time all get the first one's value.
            return vars(instance).setdefault(self._name, self._compute(instance))
