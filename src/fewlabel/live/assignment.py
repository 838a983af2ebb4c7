"""Handing out items, so that each goes to one person and nobody waits for the model."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal, TypeAlias

from fewlabel.live.answers import is_unseen_vote
from fewlabel.live.model_worker import PICKS, Job, ModelWorker, Scope, stamp
from fewlabel.planning import campaign
from fewlabel.store.database import Event, now
from fewlabel.store.pool import Pool
from fewlabel.store.snapshot import ON_A_PAGE, age

# A page holds the item on show and two more. With more, it would be slower to profit from each answer.
MOST = 3
FEWEST = 2  # below which random items stand in for picks that are late
PATIENCE_SECONDS = 5.0  # for a task's first picks
REVIEW_SECONDS = 90  # for which a silent page keeps the predictions that it shows
NOT_READY = "random: the model's choice was not ready"

Empty: TypeAlias = Literal["preparing", "batch", "held", "spent", "done"]


@dataclass(frozen=True)
class Tab:
    """A browser tab."""

    id: str
    who: str
    task: str | None = None  # the one that it shows
    across: bool = False  # it takes items of whichever task they help most
    find: str | None = None  # a class whose likeliest members it wants
    example: str = ""

    @property
    def scope(self) -> Scope:
        if self.find is not None:
            return Scope(self.task, find=self.find, example=self.example)
        return Scope(across=True) if self.across else Scope(self.task)


@dataclass(frozen=True)
class Assignment:
    items: list[str]
    empty: Empty | None  # why there are none


class Assigner:
    """Call its methods with the session's lock held."""

    def __init__(self, pool: Pool, worker: ModelWorker) -> None:
        self._pool, self._worker = pool, worker
        self._scopes: dict[str, Scope] = {}  # by tab, what its items were chosen for
        self._owed: Counter[Any] = Counter()  # the items of each task that a campaign has yet to hand out
        self._round = 0  # the last that is counted there
        self._first_wanted: dict[Scope, float] = {}
        self._cursors: Counter[Any] = Counter()  # where each task's search for a random item resumes
        self._due: dict[str, float] = defaultdict(float)  # by person, the second opinions that are to come
        self._reviews: dict[str, tuple[float, set[str]]] = {}  # by tab, when it was heard and what it shows

    def assign(self, tab: Tab, wait: float) -> Assignment:
        """Top up the tab's items, and renew its hold on what it has."""
        pool, planned = self._pool, self._worker.results.round
        if planned.number > self._round:
            self._owed, self._round = self._owed + Counter(planned.quotas), planned.number
        scope = Scope(tab.task) if pool.setup.campaign else tab.scope
        is_another_search = (last := self._scopes.get(tab.id, scope)) != scope and bool(last.find or scope.find)
        with pool.transaction(wait) as events:
            held = pool.snapshot.held_by(tab.id)
            kept = [item for item in held if self._belongs(item, tab) and not is_another_search]
            events += [Event(item, "released", who=tab.who, tab=tab.id) for item in held if item not in kept]
            asked = (pool.snapshot.asked[item] for item in kept)
            events += [replace(event, at=now()) for event in asked if age(event) > ON_A_PAGE / 2]
            queued = self._take_queued(tab, len(kept))
            if pool.setup.campaign:
                new = self._take_owed(tab, len(kept) + len(queued))
            else:
                is_ready = self._is_ready(scope)
                new = self._take(tab, scope, len(kept) + len(queued), MOST) if is_ready else []
                new = self._with_second_opinions(tab, new, len(kept) + len(queued)) if is_ready else []
            events += queued + new
        self._scopes[tab.id] = scope
        if pool.setup.campaign:
            self._owed -= Counter(pool.task_of(event.item) for event in new)
            is_ready = planned.stamp == stamp(pool) and not self._owed
        items = kept + [event.item for event in (*queued, *new)]
        tasks = (*map(pool.task_of, items), *islice(self._owed, 2), tab.task)
        again = [replace(scope, again_for=tab.who)] if pool.setup.votes and scope.find is None else []
        self._worker.submit(Job(pool.frozen(), (scope, *again, *map(Scope, tasks)), dict(self._owed), self._round))
        is_ready = is_ready and not self._is_searching(scope)
        return Assignment(items, None if items else self._why_empty(tab) if is_ready else "preparing")

    def forget(self, tab: Tab) -> None:
        self._reviews.pop(tab.id, None)
        self._scopes.pop(tab.id, None)

    def in_batches(self, tab: Tab) -> list[str]:
        """The items of unanswered batch files that the tab could have instead."""
        snapshot = self._pool.snapshot
        in_batches = snapshot.in_batches
        return [item for item in snapshot.unanswered if item in in_batches and self._belongs(item, tab)]

    def _why_empty(self, tab: Tab) -> Empty:
        if self.in_batches(tab):
            return "batch"
        if any(self._belongs(item, tab) for item in self._pool.snapshot.pending | self.under_review(tab)):
            return "held"
        return "spent" if self._pool.setup.campaign else "done"

    def reserve(self, tab: Tab, items: Collection[str] | None = None) -> None:
        """Keep the predictions that a tab reviews from the others. Without `items`, those that it had."""
        self._reviews[tab.id] = (
            time.monotonic(),
            set(self._reviews.get(tab.id, (0, ()))[1] if items is None else items),
        )

    def under_review(self, but_for: Tab) -> set[str]:
        oldest = time.monotonic() - REVIEW_SECONDS
        self._reviews = {tab: review for tab, review in self._reviews.items() if review[0] > oldest}
        return {item for tab, (_, items) in self._reviews.items() if tab != but_for.id for item in items}

    def _belongs(self, item: str, tab: Tab) -> bool:
        pool = self._pool
        return pool.is_wanted(item) and (
            bool(pool.setup.campaign) or tab.scope.across or pool.task_of(item) == tab.task
        )

    def _take_queued(self, tab: Tab, held: int) -> list[Event]:
        """An audit's items and those of a batch that was taken over come first, and are paid for."""
        waiting = (event for event in self._pool.snapshot.waiting if self._belongs(event.item, tab))
        return [
            replace(event, action="asked", who=tab.who, tab=tab.id, at=now())
            for event in islice(waiting, max(MOST - held, 0))
        ]

    def _take_owed(self, tab: Tab, held: int) -> list[Event]:
        """A campaign's next items, task by task, as far as its money goes."""
        owed, events = self._owed, list[Event]()
        for task in list(owed):
            if held + len(events) >= MOST or not self._is_ready(Scope(task)):
                break
            events += (taken := self._take(tab, Scope(task), held + len(events), owed[task]))
            if len(taken) < owed[task]:
                if held + len(events) >= FEWEST:
                    break
                owed[task] = len(taken)  # even at random, the task has no more
        wanted = Counter(self._pool.task_of(event.item) for event in events)
        granted = Counter(campaign.affordable(self._pool, wanted) if wanted else {})
        for task in wanted - granted:  # the money went elsewhere since the round was planned
            owed[task] = granted[task]
        by_task = {task: [e for e in events if self._pool.task_of(e.item) == task] for task in wanted}
        return [event for task, taken in by_task.items() for event in taken[: granted[task]]]

    def _take(self, tab: Tab, scope: Scope, held: int, most: int) -> list[Event]:
        snapshot, withheld, found = self._pool.snapshot, self.under_review(tab), self._worker.results
        taken: dict[str, Event] = {}

        def offer(events: Iterator[Event], fill_to: int) -> None:
            while len(taken) < min(fill_to - held, most) and (event := next(events, None)) is not None:
                if snapshot.is_free(event.item) and event.item not in withheld:
                    taken.setdefault(event.item, event)

        picks = found.picks.get(scope)
        offer((query.event(tab.who, tab.id) for query in (picks.queries if picks else ())), MOST)
        if scope.find is None or found.problem or (picks and picks.problem):  # a search is worth waiting for
            for task in sorted(found.shuffled, key=self._pool.labelled) if scope.across else [scope.task]:
                offer(
                    (Event(item, "asked", None, tab.who, NOT_READY, tab=tab.id) for item in self._at_random(task)),
                    FEWEST,
                )
        return list(taken.values())

    def _with_second_opinions(self, tab: Tab, new: list[Event], held: int) -> list[Event]:
        """They take the place of new items, in the share that they have of a batch. With no new items, all are due."""
        pool, picks = self._pool, self._worker.results.picks.get(replace(tab.scope, again_for=tab.who))
        snapshot = pool.snapshot
        again = [
            query.event(tab.who, tab.id)
            for query in (picks.queries if picks else ())
            if is_unseen_vote(pool, query.item, tab.who)
            and not (snapshot.is_pending(query.item) or query.item in snapshot.settled)
            and (query.item, tab.who) not in snapshot.declined
        ]
        if not (new or held):
            return again[:MOST]
        self._due[tab.who] += len(new) * len(again) / PICKS
        if not (new and again and self._due[tab.who] >= 0.5):
            return new
        self._due[tab.who] -= 1
        return [*new[:-1], again[0]]

    def _is_searching(self, scope: Scope) -> bool:
        """True while a search has found items, although these are all taken: it will find more."""
        picks = self._worker.results.picks.get(scope)
        return bool(scope.find is not None and picks and picks.queries)

    def _at_random(self, task: Any) -> Iterator[str]:
        shuffled = self._worker.results.shuffled.get(task, [])
        for _ in shuffled:
            self._cursors[task] += 1
            if all(map(self._pool.snapshot.is_free, copies := shuffled[self._cursors[task] % len(shuffled)])):
                yield copies[0]

    def _is_ready(self, scope: Scope) -> bool:
        """False while the picks are still worth waiting for."""
        found, waited = self._worker.results, time.monotonic() - self._first_wanted.setdefault(scope, time.monotonic())
        is_late = scope.find is None and waited >= PATIENCE_SECONDS
        return bool(found.shuffled and (scope in found.picks or found.problem or is_late))
