"""Where a pool's items stand at one moment. Models hold no labels, and are given one of these."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Labels:
    """By the items' ids."""

    given: Mapping[Any, Any] = field(default_factory=dict)  # oldest first
    pending: Set[Any] = frozenset()  # asked for, and not answered yet
    skipped: Set[Any] = frozenset()
    audited: Mapping[Any, float] = field(default_factory=dict)  # how many times each item that an audit drew counts
    unknown: Mapping[Any, Set[Any]] = field(default_factory=dict)  # the tags that came after an item was labelled


@dataclass(frozen=True)
class Query:
    """An item to ask for."""

    item: Any
    reason: str
    weight: float | None = None  # if an audit drew it
