"""Progress on stderr: a bar in a terminal, an occasional log line elsewhere."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
LOG_EVERY_SECONDS = 15

log = logging.getLogger("fewlabel")
_tracking = ContextVar("tracking", default=False)


def track(steps: Sequence[T], description: str) -> Iterator[T]:
    """Yield the steps. Of nested loops, only the outermost shows."""
    if _tracking.get():
        yield from steps
        return
    _tracking.set(True)
    try:
        yield from (_with_bar if sys.stderr.isatty() else _with_log)(steps, description)
    finally:
        _tracking.set(False)


def _with_bar(steps: Sequence[T], description: str) -> Iterator[T]:
    from rich import console, progress

    yield from progress.track(steps, description, console=console.Console(stderr=True), transient=True)


def _with_log(steps: Sequence[T], description: str) -> Iterator[T]:
    last = time.monotonic()
    for done, step in enumerate(steps):
        if time.monotonic() - last > LOG_EVERY_SECONDS:
            log.info("%s: %.0f%%", description, 100 * done / len(steps))
            last = time.monotonic()
        yield step
