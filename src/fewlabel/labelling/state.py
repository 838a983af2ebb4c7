"""Where each item stands, replayed from the store's events."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from fewlabel.labelling.store import Event, now

PENDING_DAYS = 7  # after which an unanswered item is offered again


@dataclass
class State:
    labels: dict[str, Event] = field(default_factory=dict)  # the latest for each item
    asked: dict[str, Event] = field(default_factory=dict)  # the latest for each item
    skipped: set[str] = field(default_factory=set)
    imported: dict[str, Any] = field(default_factory=dict)  # what the pool's file last said
    _waiting: set[str] = field(default_factory=set)

    def apply(self, events: Iterable[Event]) -> "State":
        for event in events:
            self._waiting.discard(event.item)
            self.skipped.discard(event.item)
            match event.action:
                case "asked":
                    self.asked[event.item] = event
                    self._waiting.add(event.item)
                case "skipped":
                    self.skipped.add(event.item)
                case "labelled":
                    self.labels[event.item] = event
                case "imported":
                    self.imported[event.item] = event.label
                    # A file that only repeats a recorded label does not take the credit for it.
                    if event.item not in self.labels or self.labels[event.item].label != event.label:
                        self.labels[event.item] = event
        return self

    @property
    def pending(self) -> set[str]:
        oldest = datetime.fromisoformat(now()) - timedelta(days=PENDING_DAYS)
        return {item for item in self._waiting if datetime.fromisoformat(self.asked[item].at) > oldest}
