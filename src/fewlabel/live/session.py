"""One pool, shared by the threads that serve several people."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from fewlabel.data.kinds import as_kind
from fewlabel.errors import FewlabelError
from fewlabel.live.answers import Answer, answer_events
from fewlabel.live.assignment import Assigner, Assignment, Tab
from fewlabel.live.classes import possible_kinds, rename_events, unmerge_events
from fewlabel.live.model_worker import Job, ModelWorker, Scope
from fewlabel.live.reviewing import ReviewPage, review_page
from fewlabel.live.searching import WordSearch
from fewlabel.store.database import Event, now
from fewlabel.store.pool import Pool

WAIT_SECONDS = 2.0  # for a locked store. The page says so and tries again, which is better than silence.


class Session:
    """Whatever a method has written is on disk when it returns."""

    def __init__(self, pool: Pool, device: str = "cpu", seed: int = 0) -> None:
        with pool.transaction():
            pass  # finds a store that cannot be written before anyone has labelled
        self.pool, self.lock = pool, threading.Lock()
        self.worker = ModelWorker(device, seed)
        self.assigner, self.search = Assigner(pool, self.worker), WordSearch(pool)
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
            events += [Event(item, "released", who=tab.who, tab=tab.id) for item in self.pool.snapshot.held_by(tab.id)]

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

    def start_audit(self, tab: Tab, n: int) -> None:
        self.require_task(tab.task)
        if (pool := self.frozen()).setup.campaign:
            raise FewlabelError("A campaign decides how each label is spent, so it has no audit.")
        with self.worker.model(pool) as modeller:
            drawn = modeller.offered(modeller.model.audit(modeller.labels_for_asking(), tab.task, n))
        with self._transaction() as events:
            if not audit_left(self.pool, tab.task):  # two people may press the button together
                events += [
                    Event(query.item, "queued", None, tab.who, f"audit: {query.reason}", weight=query.weight or 1.0)
                    for query in drawn
                    if query.item not in self.pool.snapshot.answers
                ]

    def review(self, tab: Tab, label: str | None, start: int, size: int) -> tuple[ReviewPage, Pool]:
        """Predictions, which the tab now holds, and the state of the pool that they were made in."""
        self.require_task(tab.task)
        predictions = self.worker.suggestions(then := self.frozen(), tab.task)
        while True:  # sorting a large pool is too slow to do under the lock
            with self.lock:
                pool, withheld = self.pool.frozen(), self.assigner.under_review(tab)
            page = review_page(pool, predictions, withheld, label, start, size)
            with self.lock:
                taken = self.assigner.under_review(tab)
                if all(item not in taken and self.pool.snapshot.is_free(item) for item in page.rows):
                    self.assigner.reserve(tab, page.rows)
                    return page, then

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


def audit_left(pool: Pool, task: Any) -> int:
    """How many of the items that were drawn on the page to check a task's accuracy are still unanswered."""
    drawn = (item for item, event in pool.snapshot.queued.items() if event.weight is not None)
    return sum(i in pool.snapshot.unanswered and pool.is_wanted(i) and pool.task_of(i) == task for i in drawn)
