"""How encoding is carried out within a block. No vector depends on it, so no model has to pass it on, or saves it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

# Like the built-in `map`, but the results may come in any order.
Map: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]


class Encoding(NamedTuple):
    workers: Map = map
    cached: bool = True


current = ContextVar("encoding", default=Encoding())  # noqa: B039, since a tuple cannot change


@contextmanager
def encoding(workers: Map = map, cached: bool = True) -> Iterator[None]:
    """Set how this thread encodes texts and images, until the block ends.

    Args:
        workers: `workers(function, parts)` yields `function(part)` for each part, in any order.
        cached: Whether vectors are read from the cache and kept there.
    """
    earlier = current.set(Encoding(workers, cached))
    try:
        yield
    finally:
        current.reset(earlier)
