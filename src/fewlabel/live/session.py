"""One pool, shared by the threads that serve several people."""

import threading
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from fewlabel.data.kinds import as_kind
from fewlabel.errors import FewlabelError
from fewlabel.live.answers import Answer, answer_events
from fewlabel.live.assignment import Assigner, Assignment, Tab
from fewlabel.live.classes import possible_kinds, rename_events, unmerge_events
from fewlabel.live.guesses import Guesses
from fewlabel.live.model_worker import Job, ModelWorker, Scope
from fewlabel.live.reviewing import Predictions, ReviewPage
from fewlabel.live.searching import WordSearch
from fewlabel.store.database import Event, now
from fewlabel.store.pool import Pool
from fewlabel.store.snapshot import Snapshot

WAIT_SECONDS = 2.0  # for a locked store. The page says so and tries again, which is better than silence.
LEVEL = 0.9  # of intervals and promises
REVIEWS_KEPT = 32  # since a tab may vanish without leaving


class Session:
    """Whatever a method has written is on disk when it returns."""

    def __init__(self, pool: Pool, device: str = "cpu", seed: int = 0) -> None:
        with pool.transaction():
            pass  # finds a store that cannot be written before anyone has labelled
        self.pool, self.lock = pool, threading.Lock()
        self.worker = ModelWorker(device, seed)
        self.assigner, self.search = Assigner(pool, self.worker), WordSearch(pool)
        self._guesses: Guesses | None = None
        self._reviews: dict[str, Predictions] = {}  # by tab, oldest first
        self.worker.submit(Job(pool.frozen(), (Scope(pool.tasks[0]),)))

    def answer(self, answer: Answer) -> None:
        with self._transaction() as events:
            events += answer_events(self.pool, answer)

    def assign(self, tab: Tab, is_reviewing: bool = False) -> Assignment:
        self.require_task(tab.task)
        with self.lock:
            self.assigner.reserve(tab, None if is_reviewing else ())
            return self.assigner.assign(tab, WAIT_SECONDS)

    def leave(self, tab: Tab) -> None:
        with self._transaction() as events:
            self.assigner.forget(tab)
            self._reviews.pop(tab.id, None)
            events += self._release(tab)

    def _release(self, tab: Tab) -> list[Event]:
        return [Event(item, "released", who=tab.who, tab=tab.id) for item in self.pool.snapshot.held_by(tab.id)]

    def take_over_batches(self, tab: Tab) -> None:
        """The page asks for the very items of the file, so that recording the file as well costs nothing more."""
        with self._transaction() as events:
            asked = (self.pool.snapshot.asked[item] for item in self.assigner.in_batches(tab))
            events += [replace(event, action="queued", who=tab.who, at=now()) for event in asked]

    def set_kind(self, name: str) -> None:
        with self._transaction():
            if (kind := as_kind(name)) not in possible_kinds(self.pool):
                raise FewlabelError(f"The labels so far do not suit the kind {name}.")
            self.pool.kind = kind

    def rename(self, tab: Tab, old: str, new: str) -> None:
        self.require_task(tab.task)
        with self._transaction() as events:
            events += rename_events(self.pool, tab.task, old, new, tab.who)

    def unmerge(self, tab: Tab, number: int) -> None:
        self.require_task(tab.task)
        with self._transaction() as events:
            events += unmerge_events(self.pool, tab.task, number, tab.who)

    def set_target(self, measure: str | None, name: str | None, value: float) -> None:
        """It replaces the last one, and keeps its level. With no measure there is none."""
        from fewlabel.exchange.targeting import target_setting

        recall, precision = ({name: value} if measure == each else None for each in ("recall", "precision"))
        with self._transaction():
            accuracy, level = value if measure == "accuracy" else None, self.pool.setup.target.get("level", LEVEL)
            target = target_setting(self.pool, recall, precision, accuracy, level)
            self.pool.setup = replace(self.pool.setup, target=target)

    def start_audit(self, tab: Tab, n: int) -> None:
        self.require_task(tab.task)
        if (pool := self.frozen()).setup.campaign:
            raise FewlabelError("A campaign decides how each label is spent, so it has no audit.")
        with self.worker.model(pool) as modeller:
            from fewlabel.modelling.asking import Asker

            drawn = Asker(modeller).audit({tab.task: n})
        with self._transaction() as events:
            events += self._release(tab)  # so that the audit's items come next
            if not audit_left(self.pool, tab.task):  # two people may press the button together
                events += [
                    replace(query.event(tab.who), action="queued")
                    for query in drawn
                    if query.item not in self.pool.snapshot.answers
                ]

    def review(self, tab: Tab, label: str | None, cursor: int, size: int, anew: bool) -> tuple[ReviewPage, Pool, int]:
        """A page, which the tab now holds; the pool that it was predicted from; and how many are with others."""
        self.require_task(tab.task)
        predictions = self._predictions(tab, anew)
        while True:  # going through a large pool is too slow to do under the lock
            with self.lock:
                snapshot, withheld = self.pool.snapshot, self.assigner.under_review(tab)
            page = predictions.page(_open_to(tab, snapshot, withheld), label, cursor, size)
            with self.lock:
                if all(map(_open_to(tab, self.pool.snapshot, self.assigner.under_review(tab)), page.rows)):
                    self.assigner.reserve(tab, page.rows)
                    return page, predictions.pool, len(predictions.by_item.keys() & withheld)

    def _predictions(self, tab: Tab, anew: bool) -> Predictions:
        pool, kept = self.frozen(), self._reviews.get(tab.id)
        if anew or not (kept and kept.by_item and (kept.task, kept.pool.kind) == (tab.task, pool.kind)):
            kept = Predictions(pool, tab.task, self.worker.suggestions(pool, tab.task))
        with self.lock:
            others = [pair for pair in self._reviews.items() if pair[0] != tab.id]
            self._reviews = dict([*others[-REVIEWS_KEPT:], (tab.id, kept)])
        return kept

    def labels(self, pool: Pool) -> dict[str, Any]:
        """Votes are weighed with the model's help, and so wait for it."""
        if not (pool.setup.votes and pool.has_second_answers()):
            return pool.labels()
        with self.worker.model(pool) as modeller:
            return pool.labels() | modeller.given()

    def guesses(self) -> Guesses:
        """Call it with the lock held."""
        if self._guesses is None or self._guesses.state != Guesses.state_of(self.pool):
            self._guesses = Guesses(self.pool.frozen())
        return self._guesses

    def frozen(self) -> Pool:
        with self.lock:
            return self.pool.frozen()

    def require_task(self, task: Any) -> None:
        if task not in self.pool.sizes:
            raise FewlabelError(f"The pool has no task {task!r}. Reload the page.")

    @contextmanager
    def _transaction(self) -> Iterator[list[Event]]:
        with self.lock, self.pool.transaction(WAIT_SECONDS) as events:
            yield events


def _open_to(tab: Tab, snapshot: Snapshot, withheld: Set[str]) -> Callable[[str], bool]:
    """Whether the tab may review an item. Those in its own hand count, and are often the least sure."""
    own = {item for item in snapshot.held_by(tab.id) if item not in snapshot.labels}
    return lambda item: (
        (item in own or snapshot.is_free(item)) and not snapshot.is_audited(item) and item not in withheld
    )


def audit_left(pool: Pool, task: Any) -> int:
    """How many of the items that were drawn on the page to check a task's accuracy are still unanswered."""
    drawn = (item for item, event in pool.snapshot.queued.items() if event.weight is not None)
    return sum(i in pool.snapshot.unanswered and pool.is_wanted(i) and pool.task_of(i) == task for i in drawn)
