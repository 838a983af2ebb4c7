"""Numbers, categories and ready-made vectors as features. What is learned about a column is plain JSON."""

import warnings
from collections import Counter
from typing import Any

import numpy as np

from fewlabel.data.columns import Column
from fewlabel.errors import FewlabelError

MOST_LEVELS = 200
# An array at least this wide is taken for an embedding, whose directions must not be distorted.
EMBEDDING_WIDTH = 64
SAMPLE_ROWS = 100_000


def describe(column: Column, standardize: bool) -> dict[str, Any]:
    """What `features` needs to know of a column.

    Args:
        column: Numbers, dates, categories or vectors.
        standardize: Whether numbers are shifted and scaled.
    """
    if column.type == "category":
        counts = Counter(level.casefold() for level in column.values)
        return {"levels": sorted(sorted(counts, key=lambda level: (-counts[level], level))[:MOST_LEVELS])}
    values = column.values.reshape(len(column.values), -1)[:: len(column.values) // SAMPLE_ROWS + 1]
    with warnings.catch_warnings(action="ignore"):  # a column may be all missing
        mean = np.nan_to_num(np.nanmean(values, 0, dtype=float))
        spread = np.nan_to_num(np.nanstd(values, 0, dtype=float))
    shift, scale = mean, np.where(spread > 1e-9 * np.abs(mean), spread, 1)
    if not standardize:
        shift, scale = np.zeros_like(mean), np.ones_like(mean)
    elif len(mean) >= EMBEDDING_WIDTH:
        shift, scale = np.zeros_like(mean), np.full_like(mean, np.mean(mean**2 + spread**2) ** 0.5 or 1)
    flag_missing = column.type != "vector" and bool(np.isnan(values).any())
    return {"mean": mean.tolist(), "shift": shift.tolist(), "scale": scale.tolist(), "flag_missing": flag_missing}


def features(column: Column, description: dict[str, Any]) -> np.ndarray:
    """[N, D] float32. A missing number becomes the mean; an unseen category matches no level.

    Args:
        column: Numbers, dates, categories or vectors.
        description: What `describe` gave for a column like it.
    """
    if column.type == "category":
        position = {level: n for n, level in enumerate(description["levels"])}
        one_hot = np.eye(len(position) + 1, len(position), dtype=np.float32)
        return one_hot[[position.get(level.casefold(), -1) for level in column.values]]
    values = column.values.reshape(len(column.values), -1)
    mean, shift, scale = (np.array(description[key], dtype=values.dtype) for key in ("mean", "shift", "scale"))
    if values.shape[1] != len(mean):
        raise FewlabelError(f"These vectors have {values.shape[1]} numbers each, where {len(mean)} are expected.")
    missing = np.isnan(values)
    scaled = np.where(missing, mean, values)
    scaled -= shift
    scaled /= scale
    return (np.hstack([scaled, missing]) if description["flag_missing"] else scaled).astype(np.float32, copy=False)
