"""Keeping NumPy's and SciPy's linear algebra on one thread while a model is fitted.

NumPy, SciPy and torch each have a pool of threads that spin for a while after their work. A Gaussian process passes
from one library to the next many times a second, so the pools fight over the cores, and it runs several times slower.
"""

import threading
from contextlib import ContextDecorator
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (only loaded libraries are found)

    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread(ContextDecorator):
    """The limit is the whole process's, so the last block to end, in any thread, gives back the user's own."""

    def __init__(self) -> None:
        self._lock, self._blocks = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._blocks:
                self._limit = _libraries().limit(limits=1)
            self._blocks += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._blocks -= 1
            if not self._blocks:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()
