"""The items of a large pool that are encoded first. Choosing and learning need only a sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np

FIRST_ITEMS = 4000
FEWEST_OF_A_TASK = 32
OPEN_PER_TAKEN = 8  # a sample doubles until it has this many items to offer for each that is taken or asked for


def working_rows(
    rows_by_task: Mapping[Any, np.ndarray], taken: np.ndarray, skipped: np.ndarray, wanted: Mapping[Any, int]
) -> np.ndarray:
    """Sorted rows: those that are labelled or pending, and the start of a fixed random order of each task's."""
    parts = [np.flatnonzero(taken)]
    for task, rows in rows_by_task.items():
        order = np.random.default_rng(0).permutation(rows)
        size = max(FIRST_ITEMS * len(rows) // len(taken), FEWEST_OF_A_TASK)
        needed = max(OPEN_PER_TAKEN * (taken[rows].sum() + wanted.get(task, 0)), size // 2)
        open_so_far = np.cumsum(~taken[order] & ~skipped[order])
        while size < len(rows) and open_so_far[size - 1] < needed:
            size *= 2
        parts.append(order[:size])
    return np.unique(np.concatenate(parts))
