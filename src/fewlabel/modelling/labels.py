"""What the log says of a pool's items at one moment, as a model is given it."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

from fewlabel.store.database import Event
from fewlabel.store.ledger import Ledger
from fewlabel.store.renames import present_name


@dataclass(frozen=True)
class Labels:
    """By the items' ids."""

    given: Mapping[Any, Any]  # the latest answer, oldest first
    votes: Mapping[Any, Mapping[str, Any]]  # by person, for the items that several have answered
    unknown: Mapping[Any, Set[Any]]  # the tags that came after an item was labelled
    settled: Mapping[Any, Any]  # in a review
    pending: Set[Any]  # asked for, and not answered yet
    skipped: Set[Any]

    @classmethod
    def of(cls, ledger: Ledger, departed: Set[Any]) -> "Labels":
        """Of the ledger's items, and of these that have left them."""
        snapshot, row_of = ledger.snapshot, ledger.row_of
        given = {item: label for item, label in ledger.labels().items() if item in row_of or item in departed}
        several = [item for item, votes in snapshot.votes.items() if len(votes) > 1 and item in given]
        votes = ledger.votes(several)
        unknown = {item: tags for item, tags in ledger.unknown_tags().items() if item in given}
        settled = {
            item: ledger.settled_label(item) for item in snapshot.settled if item in given and ledger.is_settled(item)
        }
        pending, skipped = (
            frozenset(i for i in items if i in row_of) for items in (snapshot.pending, snapshot.skipped)
        )
        return cls(given, votes, unknown, settled, pending, skipped)

    def teach_as(self, other: "Labels") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in ("given", "votes", "unknown", "settled"))

    def split(self, parts: int, part_of: Callable[[Any], int]) -> list["Labels"]:
        if parts == 1:
            return [self]
        split: list[dict[str, Any]] = [{name: {} for name in vars(self)} for _ in range(parts)]
        for name, items in vars(self).items():
            for item in items:
                split[part_of(item)][name][item] = items[item] if isinstance(items, Mapping) else None
        return [
            replace(Labels(**part), pending=part["pending"].keys(), skipped=part["skipped"].keys()) for part in split
        ]


def forecast_of(ledger: Ledger, item: Any) -> Any:
    """What the model said of an item when it asked for it, if anything, under its classes' present names."""
    asked: Event | None = ledger.snapshot.drawn.get(item)
    if asked is None or asked.facts.get("kind") != ledger.kind:
        return None
    forecast, since, renames = asked.facts["forecast"], asked.facts.get("renames", 0), ledger.snapshot.renames
    if not ledger.has_classes or since == len(renames):
        return forecast
    return [[present_name(name, ledger.task_of(item), renames, since), p] for name, p in forecast]
