"""Where each item stands: the store's events, folded into one immutable value."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from types import MappingProxyType, SimpleNamespace
from typing import Any

from fewlabel.store.database import Event, now
from fewlabel.store.renames import Rename

# How long an unanswered item waits before it is offered again. An open page keeps renewing its items.
IN_A_BATCH, ON_A_PAGE = timedelta(days=7), timedelta(minutes=10)


@dataclass(frozen=True)
class Given:
    """A label or skip as it was given, with what its author could know."""

    event: Event
    renames: int  # how many there had been
    offer: tuple[str, ...] | None  # the tags to choose from


@dataclass(frozen=True)
class Snapshot:
    labels: Mapping[str, Event] = field(default_factory=dict)  # the latest for each item
    asked: Mapping[str, Event] = field(default_factory=dict)  # the latest for each item
    drawn: Mapping[str, Event] = field(default_factory=dict)  # the same, but for requests of a second opinion
    unanswered: Mapping[str, Event] = field(default_factory=dict)  # in the order asked, however long ago
    queued: Mapping[str, Event] = field(default_factory=dict)  # for any page to ask, answered or not
    skipped: Set[str] = frozenset()
    imported: Mapping[str, Any] = field(default_factory=dict)  # what the pool's file last said
    answers: Mapping[str, Event] = field(default_factory=dict)  # the labels and skips that stand, newest last
    given: Mapping[str, Given] = field(default_factory=dict)  # the same, before any rename
    replaced: Mapping[str, tuple[Given, ...]] = field(default_factory=dict)  # what undoing would restore
    votes: Mapping[str, Mapping[str, Given]] = field(default_factory=dict)  # each person's latest label, newest last
    settled: Mapping[str, Given] = field(default_factory=dict)  # the latest of a review, or its correction
    notes: Mapping[str, tuple[Event, ...]] = field(default_factory=dict)
    declined: Set[tuple[str, str]] = frozenset()  # an item, and who skipped it when asked for a second opinion
    turns: Mapping[str, float] = field(default_factory=dict)  # how many items had been asked for when each was taken
    settings: Mapping[str, Any] = field(default_factory=dict)
    keys: Set[str] = frozenset()  # of the answers that have arrived
    said: Mapping[tuple[str, ...], Any] = field(default_factory=dict)  # by source and item, and by person too
    guesses: Mapping[tuple[str, str], Given] = field(default_factory=dict)  # by language model and item
    renames: tuple[Rename, ...] = ()
    offer: tuple[str, ...] | None = None  # the tags to choose from, when a label was last given
    revision: int = 0  # grows whenever an answer or a note changes

    def after(self, events: Sequence[Event]) -> "Snapshot":
        if not events:
            return self
        draft = SimpleNamespace(**{name: _thawed(part) for name, part in vars(self).items()})
        for event in events:
            _fold(draft, event)
        return Snapshot(**{name: _frozen(part) for name, part in vars(draft).items()})

    def of(self, items: Set[str]) -> "Snapshot":
        """With the answers to these items alone."""
        answers = {name: getattr(self, name) for name in ("labels", "answers", "given", "votes", "settled")}
        own: Any = {name: {i: v for i, v in part.items() if i in items} for name, part in answers.items()}
        return replace(self, **own)

    @property
    def pending(self) -> set[str]:
        return set(filter(self.is_pending, self.unanswered))

    @property
    def in_batches(self) -> set[str]:
        """The pending items that are in a file rather than on a page."""
        return {item for item in self.pending if item not in self.queued and not self.asked[item].tab}

    @property
    def waiting(self) -> list[Event]:
        """The queued items that no page holds."""
        return [event for item, event in self.queued.items() if item in self.unanswered and not self._is_out(item)]

    @property
    def audited(self) -> dict[str, float]:
        """The items that were drawn by chance, and their weights."""
        return {item: event.weight for item, event in self.drawn.items() if event.weight is not None}

    def is_audited(self, item: str) -> bool:
        return any(item in events and events[item].weight is not None for events in (self.drawn, self.queued))

    def is_pending(self, item: str) -> bool:
        return item in self.unanswered and (item in self.queued or self._is_out(item))

    def is_free(self, item: str) -> bool:
        return item not in self.labels and item not in self.skipped and not self.is_pending(item)

    def held_by(self, tab: str) -> list[str]:
        """The items that a browser tab holds, in the order in which it got them."""
        return [item for item, asked in self.unanswered.items() if asked.tab == tab and self._is_out(item)]

    def _is_out(self, item: str) -> bool:
        asked = self.unanswered[item]
        return asked.action == "asked" and age(asked) < (ON_A_PAGE if asked.tab else IN_A_BATCH)


def age(event: Event) -> timedelta:
    return datetime.fromisoformat(now()) - datetime.fromisoformat(event.at)


def _fold(draft: SimpleNamespace, event: Event) -> None:
    if event.key:
        draft.keys.add(event.key)
    match event.action:
        case "set":
            draft.settings |= event.label
        case "noted":
            draft.notes[event.item] = (*draft.notes.get(event.item, ()), event)
            draft.revision += 1
        case "class renamed":
            draft.renames += (Rename(**event.label),)
        case "offered":
            draft.offer = event.label
        case "asked" | "queued" | "released":
            _fold_request(draft, event)
        case "guessed":
            if event.label is not None:  # earlier releases stored the answers that they could not read
                draft.guesses[event.who, event.item] = Given(event, len(draft.renames), None)
        case "carried":  # the item changed, and its standing did not
            pass
        case _:
            _fold_answer(draft, event)


def _fold_request(draft: SimpleNamespace, event: Event) -> None:
    item = event.item
    if item in draft.skipped:
        _stand(draft, item, None)
    if not event.tab:  # a page that lets go of an item leaves it in the queue
        draft.queued.pop(item, None)
    if event.action == "asked" and item not in draft.labels:
        draft.drawn[item], draft.turns[item] = event, event.facts.get("turn", len(draft.asked))
    if event.action == "asked":
        draft.asked[item] = draft.unanswered[item] = event
    elif event.action == "queued":
        draft.queued[item] = draft.unanswered[item] = event
    elif item in draft.queued:
        draft.unanswered[item] = draft.queued[item]
    else:
        draft.unanswered.pop(item, None)


def _fold_answer(draft: SimpleNamespace, event: Event) -> None:
    item, label, given = event.item, draft.labels.get(event.item), Given(event, len(draft.renames), draft.offer)
    draft.revision += 1
    draft.turns.setdefault(item, len(draft.asked) - 0.5)  # it was not asked for, and so is gone before the next batch
    draft.unanswered.pop(item, None)
    match event.action:
        case "skipped" if not label:
            _stand(draft, item, given)
        case "skipped":
            draft.declined.add((item, event.who))
        case "labelled":
            draft.said[event.detail, item] = draft.said[event.detail, item, event.who] = event.label
            _replace(draft, item, given)
        case "imported":
            draft.imported[item] = event.label
            # A file that only repeats a recorded label does not take the credit for it.
            if label is None or label.label != event.label:
                _replace(draft, item, given)
        case "renamed" if label:
            draft.labels[item] = draft.answers[item] = replace(label, label=event.label)
            if not draft.renames:  # format 1 kept no record of the class
                draft.given[item] = replace(draft.given[item], event=draft.labels[item])
        case "undone" if event.facts.get("beneath"):  # a tab's last vote, which others have followed
            earlier = draft.replaced.get(item, ())
            own = [vote for vote in earlier if vote.event.tab == event.tab][-1:]
            draft.replaced[item] = tuple(vote for vote in earlier if vote not in own)
        case "undone" if earlier := draft.replaced.get(item):
            _stand(draft, item, earlier[-1])
            draft.replaced[item] = earlier[:-1]
        case "undone":
            _stand(draft, item, None)
            if item in draft.queued:
                draft.unanswered[item] = draft.queued[item]
    _count_votes(draft, item)


def _count_votes(draft: SimpleNamespace, item: str) -> None:
    votes: dict[str, Given] = {}
    draft.votes.pop(item, None)
    draft.settled.pop(item, None)
    for given in (*draft.replaced.get(item, ()), draft.given[item]) if item in draft.labels else ():
        if given.event.action != "skipped":
            votes.pop(given.event.who, None)
            votes[given.event.who], draft.votes[item] = given, votes
        is_settlers = item in draft.settled and draft.settled[item].event.who == given.event.who
        if given.event.facts.get("settles") or (is_settlers and given.event.action == "labelled"):
            draft.settled[item] = given


def _replace(draft: SimpleNamespace, item: str, given: Given) -> None:
    if item in draft.given:
        draft.replaced[item] = (*draft.replaced.get(item, ()), draft.given[item])
    _stand(draft, item, given)


def _stand(draft: SimpleNamespace, item: str, given: Given | None) -> None:
    """Make this the item's answer, or leave it with none."""
    draft.answers.pop(item, None)
    draft.skipped.discard(item)
    if given is None or given.event.action == "skipped":
        draft.labels.pop(item, None)
    if given is None:
        draft.given.pop(item, None)
        return
    draft.given[item], draft.answers[item] = given, given.event
    if given.event.action == "skipped":
        draft.skipped.add(item)
    else:
        draft.labels[item] = given.event


def _thawed(part: Any) -> Any:
    is_mapping = isinstance(part, dict | MappingProxyType)
    return part.copy() if is_mapping else set(part) if isinstance(part, Set) else part


def _frozen(part: Any) -> Any:
    return frozenset(part) if isinstance(part, set) else MappingProxyType(part) if isinstance(part, dict) else part
