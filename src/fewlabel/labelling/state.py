"""Where each item stands, replayed from the store's events."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from fewlabel.labelling.store import Event, now

# How long an unanswered item waits before it is offered again. An open page keeps renewing its items.
IN_A_BATCH, ON_A_PAGE = timedelta(days=7), timedelta(minutes=10)


@dataclass
class State:
    labels: dict[str, Event] = field(default_factory=dict)  # the latest for each item
    asked: dict[str, Event] = field(default_factory=dict)  # the latest for each item
    skipped: set[str] = field(default_factory=set)
    imported: dict[str, Any] = field(default_factory=dict)  # what the pool's file last said
    answers: dict[str, Event] = field(default_factory=dict)  # the labels and skips that stand, newest last
    replaced: dict[str, tuple[Event, ...]] = field(default_factory=dict)  # labels that undoing would restore
    keys: set[str] = field(default_factory=set)  # of the answers that have arrived
    said: dict[tuple[str, str], Any] = field(default_factory=dict)  # by source and item, the last label it gave
    _waiting: dict[str, None] = field(default_factory=dict)  # in the order asked

    def apply(self, events: Iterable[Event]) -> "State":
        for event in events:
            item, label = event.item, self.labels.get(event.item)
            self.keys.add(event.key)
            if event.action != "asked":
                self._waiting.pop(item, None)
            if item in self.skipped:
                self.skipped.remove(item)
                self.answers.pop(item, None)
            match event.action:
                case "asked":
                    self.asked[item] = event
                    self._waiting[item] = None
                case "skipped":
                    self.skipped.add(item)
                    self._answer(event)
                case "labelled":
                    self.said[event.detail, item] = event.label
                    if label:
                        self.replaced[item] = (*self.replaced.get(item, ()), label)
                    self.labels[item] = self._answer(event)
                case "imported":
                    self.imported[item] = event.label
                    # A file that only repeats a recorded label does not take the credit for it.
                    if label is None or label.label != event.label:
                        self.labels[item] = self._answer(event)
                case "renamed" if label:
                    self.labels[item] = self.answers[item] = replace(label, label=event.label)
                case "undone" if earlier := self.replaced.get(item):
                    self.labels[item], self.replaced[item] = self._answer(earlier[-1]), earlier[:-1]
                case "undone":
                    self.labels.pop(item, None)
                    self.answers.pop(item, None)
        self.keys.discard("")
        return self

    def _answer(self, event: Event) -> Event:
        self.answers.pop(event.item, None)
        self.answers[event.item] = event
        return event

    def copy(self) -> "State":
        return State(**{name: part.copy() for name, part in vars(self).items()})

    @property
    def pending(self) -> set[str]:
        return set(filter(self.is_pending, self._waiting))

    @property
    def in_batches(self) -> set[str]:
        """The pending items that are in a file rather than on a page."""
        return {item for item in self.pending if not self.asked[item].seat}

    def is_pending(self, item: str) -> bool:
        return item in self._waiting and age(asked := self.asked[item]) < (ON_A_PAGE if asked.seat else IN_A_BATCH)

    def is_free(self, item: str) -> bool:
        return item not in self.labels and item not in self.skipped and not self.is_pending(item)

    def hand(self, seat: str) -> list[str]:
        """The items that a browser tab holds, in the order in which it got them."""
        return [item for item in self._waiting if self.asked[item].seat == seat and self.is_pending(item)]


def age(event: Event) -> timedelta:
    return datetime.fromisoformat(now()) - datetime.fromisoformat(event.at)
