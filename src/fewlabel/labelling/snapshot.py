"""Where each item stands: the store's events, folded into one immutable value."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from types import MappingProxyType, SimpleNamespace
from typing import Any

from fewlabel.labelling.store import Event, now

# How long an unanswered item waits before it is offered again. An open page keeps renewing its items.
IN_A_BATCH, ON_A_PAGE = timedelta(days=7), timedelta(minutes=10)


@dataclass(frozen=True)
class Snapshot:
    labels: Mapping[str, Event] = field(default_factory=dict)  # the latest for each item
    asked: Mapping[str, Event] = field(default_factory=dict)  # the latest for each item
    unanswered: Mapping[str, Event] = field(default_factory=dict)  # in the order asked, however long ago
    skipped: Set[str] = frozenset()
    imported: Mapping[str, Any] = field(default_factory=dict)  # what the pool's file last said
    answers: Mapping[str, Event] = field(default_factory=dict)  # the labels and skips that stand, newest last
    replaced: Mapping[str, tuple[Event, ...]] = field(default_factory=dict)  # labels that undoing would restore
    keys: Set[str] = frozenset()  # of the answers that have arrived
    said: Mapping[tuple[str, str], Any] = field(default_factory=dict)  # by source and item, the last label it gave

    def after(self, events: Sequence[Event]) -> "Snapshot":
        if not events:
            return self
        draft = SimpleNamespace(**{name: _thawed(part) for name, part in vars(self).items()})
        for event in events:
            _fold(draft, event)
        return Snapshot(**{name: _frozen(part) for name, part in vars(draft).items()})

    @property
    def pending(self) -> set[str]:
        return set(filter(self.is_pending, self.unanswered))

    @property
    def in_batches(self) -> set[str]:
        """The pending items that are in a file rather than on a page."""
        return {item for item in self.pending if not self.asked[item].seat}

    @property
    def audited(self) -> dict[str, float]:
        """The items that an audit drew, and their weights."""
        return {item: event.weight for item, event in self.asked.items() if event.weight is not None}

    def is_pending(self, item: str) -> bool:
        asked = self.unanswered.get(item)
        return asked is not None and age(asked) < (ON_A_PAGE if asked.seat else IN_A_BATCH)

    def is_free(self, item: str) -> bool:
        return item not in self.labels and item not in self.skipped and not self.is_pending(item)

    def held_by(self, tab: str) -> list[str]:
        """The items that a browser tab holds, in the order in which it got them."""
        return [item for item, asked in self.unanswered.items() if asked.seat == tab and self.is_pending(item)]


def age(event: Event) -> timedelta:
    return datetime.fromisoformat(now()) - datetime.fromisoformat(event.at)


def _fold(draft: SimpleNamespace, event: Event) -> None:
    if event.action == "carried":  # the item changed, and its standing did not
        return
    item, label = event.item, draft.labels.get(event.item)

    def stand(answer: Event) -> Event:
        draft.answers.pop(item, None)
        draft.answers[item] = answer
        return answer

    if event.key:
        draft.keys.add(event.key)
    if event.action != "asked":
        draft.unanswered.pop(item, None)
    if item in draft.skipped:
        draft.skipped.remove(item)
        draft.answers.pop(item, None)
    match event.action:
        case "asked":
            draft.asked[item] = draft.unanswered[item] = event
        case "skipped":
            draft.skipped.add(item)
            stand(event)
        case "labelled":
            draft.said[event.detail, item] = event.label
            if label:
                draft.replaced[item] = (*draft.replaced.get(item, ()), label)
            draft.labels[item] = stand(event)
        case "imported":
            draft.imported[item] = event.label
            # A file that only repeats a recorded label does not take the credit for it.
            if label is None or label.label != event.label:
                draft.labels[item] = stand(event)
        case "renamed" if label:
            draft.labels[item] = draft.answers[item] = replace(label, label=event.label)
        case "undone" if earlier := draft.replaced.get(item):
            draft.labels[item], draft.replaced[item] = stand(earlier[-1]), earlier[:-1]
        case "undone":
            draft.labels.pop(item, None)
            draft.answers.pop(item, None)


def _thawed(part: Any) -> Any:
    return set(part) if isinstance(part, Set) else part.copy()


def _frozen(part: Any) -> Any:
    return frozenset(part) if isinstance(part, set) else MappingProxyType(part)
