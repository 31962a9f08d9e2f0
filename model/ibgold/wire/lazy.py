"""Values that are computed once."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

if TYPE_CHECKING:
    from functools import cached_property as lazy
else:

    class lazy:  # noqa: N801 - it is used as `property` is
        """A `cached_property` without the lock, which makes that one slow in Python 3.11."""

        def __init__(self, compute):
            self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self._name] = self._compute(instance)
            return value


def memoized(most: int | None) -> Callable[[F], F]:
    """An `lru_cache` that keeps the function's signature for editors and mypy."""
    return cast("Callable[[F], F]", lru_cache(maxsize=most))


__all__ = ["lazy", "memoized"]
