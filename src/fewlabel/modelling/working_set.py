"""The items of a large pool that are encoded first. Choosing and learning need only a sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np

FIRST_EFFORT = 40_000  # in the unit of `encoders.effort`: about ten seconds of one core
MOST_FIRST_ITEMS = 4000
ENOUGH_OF_A_TASK = 32
OPEN_PER_TAKEN = 8  # a sample doubles until it has this many items to offer for each that is taken or asked for


def first_items(effort: float) -> int:
    """How many items the first sample has, given the effort of encoding one."""
    return min(max(int(FIRST_EFFORT / max(effort, 1)), 1), MOST_FIRST_ITEMS)


def working_rows(
    rows_by_task: Mapping[Any, np.ndarray],
    taken: np.ndarray,
    skipped: np.ndarray,
    wanted: Mapping[Any, int],
    first: int,
) -> np.ndarray:
    """Sorted rows: those that are labelled or pending, and the start of a fixed random order of each task's."""
    parts, fewest = [np.flatnonzero(taken)], min(ENOUGH_OF_A_TASK, max(first // len(rows_by_task), 1))
    for task, rows in rows_by_task.items():
        order = np.random.default_rng(0).permutation(rows)
        size, asked = max(first * len(rows) // len(taken), fewest), wanted.get(task, 0)
        if len(parts[0]):
            needed = OPEN_PER_TAKEN * (taken[rows].sum() + asked)
        else:  # nobody can start until the first batch is there, so it is chosen from few
            needed, size = asked, max(size, asked)
        open_so_far = np.cumsum(~taken[order] & ~skipped[order])
        while size < len(rows) and open_so_far[size - 1] < max(needed, size // 2):
            size *= 2
        parts.append(order[:size])
    return np.unique(np.concatenate(parts))
