"""Which predictions a person is shown to confirm."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fewlabel.store.pool import Pool

if TYPE_CHECKING:
    from fewlabel.modelling.modeller import Suggestion

NO_TAG = ""


@dataclass(frozen=True)
class ReviewPage:
    counts: dict[Any, int]  # the predictions of each class; numbers all stand under None
    label: Any  # the class on show
    start: int
    rows: "dict[str, Suggestion]"
    withheld: int  # predictions that other people are reviewing


def review_page(
    pool: Pool, predictions: "Mapping[str, Suggestion]", withheld: Set[str], label: Any, start: int, size: int
) -> ReviewPage:
    """Of the class that was asked for, or of the first if that has nothing left."""
    by_class: dict[Any, list[str]] = {}
    for item, suggestion in predictions.items():
        if pool.snapshot.is_free(item) and not pool.snapshot.is_audited(item) and item not in withheld:
            names = (pool.kind.names(suggestion.label) or [NO_TAG]) if pool.kind and pool.has_classes else [None]
            for name in names:
                by_class.setdefault(name, []).append(item)
    if label not in by_class:
        label, start = min(by_class, default=None), 0
    items = by_class.get(label, [])
    start = start if start < len(items) else 0
    rows = {item: predictions[item] for item in items[start : start + size]}
    counts = {name: len(items) for name, items in by_class.items()}
    return ReviewPage(counts, label, start, rows, len(predictions.keys() & withheld))
