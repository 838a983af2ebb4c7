"""Microaggregation: groups of similar items, whose means can stand for them without giving any one away."""

import numpy as np

SMALLEST_GROUP = 5
AT_ONCE = 2048  # items that are compared with each other


def small_groups(vectors: np.ndarray) -> list[np.ndarray]:
    """Disjoint rows of unit vectors, SMALLEST_GROUP each. The few that are left over are in none."""
    parts = np.array_split(np.arange(len(vectors)), len(vectors) // AT_ONCE + 1)
    return [rows[group] for rows in parts if len(rows) >= SMALLEST_GROUP for group in _groups(vectors[rows])]


def _groups(vectors: np.ndarray) -> list[np.ndarray]:
    """The densest places go first, so that only the last groups are of strangers."""
    distances, groups = -(vectors @ vectors.T), list[np.ndarray]()
    reach = np.partition(distances, SMALLEST_GROUP - 1, axis=1)[:, SMALLEST_GROUP - 1]
    taken = np.zeros(len(vectors), distances.dtype)
    for row in np.argsort(reach, kind="stable"):
        if not taken[row] and len(groups) < len(vectors) // SMALLEST_GROUP:
            groups.append(np.argpartition(distances[row] + taken, SMALLEST_GROUP - 1)[:SMALLEST_GROUP])
            taken[groups[-1]] = np.inf
    return groups
