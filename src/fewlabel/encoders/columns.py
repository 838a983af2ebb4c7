"""Numbers, categories and ready-made vectors as features. What is learned about a column is plain JSON."""

import warnings
from collections import Counter
from typing import Any

import numpy as np

from fewlabel.data.columns import Column
from fewlabel.errors import FewlabelError
from fewlabel.portable import one_hot, standardised
from fewlabel.stats.groups import SMALLEST_GROUP

MOST_LEVELS = 200
# An array at least this wide is taken for an embedding, whose directions must not be distorted.
EMBEDDING_WIDTH = 64
SAMPLE_ROWS = 100_000
# A number is wild if it lies this many times the middle 90% beyond them. It then counts as a few deviations at most.
WILD, REACH = 10, 5
FEWEST_CODES, MOST_CODES = 4, 40  # distinct whole numbers, that may be categories


def describe(column: Column, standardize: bool) -> dict[str, Any]:
    """What `features` needs to know of a column.

    Args:
        column: Numbers, dates, categories or vectors.
        standardize: Whether numbers are shifted and scaled.
    """
    if column.type == "category":
        counts = Counter(level.casefold() for level in column.values)
        levels = sorted(sorted(counts, key=lambda level: (-counts[level], level))[:MOST_LEVELS])
        return {"levels": levels, "rare": [n for n, level in enumerate(levels) if counts[level] < SMALLEST_GROUP]}
    values = column.values.reshape(len(column.values), -1)[:: len(column.values) // SAMPLE_ROWS + 1]
    with warnings.catch_warnings(action="ignore"):  # a column may be all missing
        wild = _wild(values) if standardize and values.shape[1] < EMBEDDING_WIDTH else np.zeros((1, 1), bool)
        tame = np.where(wild, np.nan, values) if wild.any() else values
        mean = np.nan_to_num(np.nanmean(tame, 0, dtype=float))
        spread = np.nan_to_num(np.nanstd(tame, 0, dtype=float))
    shift, scale = mean, np.where(spread > 1e-12 * np.abs(mean), spread, 1)
    if not standardize:
        shift, scale = np.zeros_like(mean), np.ones_like(mean)
    elif len(mean) >= EMBEDDING_WIDTH:
        shift, scale = np.zeros_like(mean), np.full_like(mean, np.mean(mean**2 + spread**2) ** 0.5 or 1)
    flag_missing = column.type != "vector" and bool(np.isnan(values).any())
    description = {
        "mean": mean.tolist(),
        "shift": shift.tolist(),
        "scale": scale.tolist(),
        "flag_missing": flag_missing,
    }
    description |= {"reach": np.where(wild.any(0), REACH, 1e30).tolist()} if wild.any() else {}
    return description | ({"codes": codes} if column.type == "number" and (codes := _codes(values[:, 0])) else {})


def _wild(values: np.ndarray) -> np.ndarray:
    """Such as 99999 for "unknown". One of them would squeeze all other values into a point."""
    ordered = np.sort(values, 0)
    distinct = np.where(np.diff(ordered, axis=0, prepend=np.nan) == 0, np.nan, ordered)  # a common one counts once
    low, high = np.stack([np.nanquantile(v, [0.05, 0.95], axis=0, method="nearest") for v in (values, distinct)], 1)
    reach, cells = np.where(high > low, WILD * (high - low), np.inf), values[:, None]
    return ((cells > high + reach) | (cells < low - reach)).any(1)


def _codes(values: np.ndarray) -> list[float]:
    """A few whole numbers that each recur, such as postcodes, may have no order."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    common = distinct[counts >= SMALLEST_GROUP]
    are_few = FEWEST_CODES <= len(common) <= len(distinct) <= min(MOST_CODES, 1.2 * len(common))
    return common.tolist() if are_few and not (distinct % 1).any() else []


def features(column: Column, description: dict[str, Any]) -> np.ndarray:
    """[N, D] float32. A missing number becomes the mean; an unseen category matches no level.

    Args:
        column: Numbers, dates, categories or vectors.
        description: What `describe` gave for a column like it.
    """
    if column.type == "category":
        return one_hot(column.values, description["levels"])
    values = column.values.reshape(len(column.values), -1)
    if values.shape[1] != (width := len(description["mean"])):
        raise FewlabelError(f"These vectors have {values.shape[1]} numbers each, where {width} are expected.")
    return standardised(values, description)
