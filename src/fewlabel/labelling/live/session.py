"""One pool, shared by the threads that serve several people."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fewlabel.errors import FewlabelError
from fewlabel.labelling.live.answers import Answer, answer_events, rename_events
from fewlabel.labelling.live.assignment import Assigner, Assignment, Tab
from fewlabel.labelling.live.model_worker import Job, ModelWorker
from fewlabel.labelling.pool import Pool
from fewlabel.labelling.store import Event

if TYPE_CHECKING:
    from fewlabel.labelling.modelling import Suggestion

WAIT_SECONDS = 2.0  # for a locked store. The page says so and tries again, which is better than silence.


class Session:
    """Whatever a method has written is on disk when it returns."""

    def __init__(self, pool: Pool, device: str = "cpu", seed: int = 0) -> None:
        with pool.transaction():
            pass  # finds a store that cannot be written before anyone has labelled
        self.pool, self.lock = pool, threading.Lock()
        self.worker = ModelWorker(device, seed)
        self.assigner = Assigner(pool, self.worker)
        self.worker.submit(Job(pool.frozen(), (pool.tasks[0],)))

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
            self.assigner.reserve(tab, ())
            events += [Event(item, "released", who=tab.who) for item in self.pool.snapshot.held_by(tab.id)]

    def release_batches(self, tab: Tab) -> None:
        with self._transaction() as events:
            events += [Event(item, "released", who=tab.who) for item in self.assigner.in_batches(tab)]

    def rename(self, tab: Tab, old: str, new: str) -> None:
        self.require_task(tab.task)
        with self._transaction() as events:
            events += rename_events(self.pool, tab.task, old, new, tab.who)

    def start_audit(self, tab: Tab, n: int) -> None:
        self.require_task(tab.task)
        if (pool := self.frozen()).setup.campaign:
            raise FewlabelError("A campaign decides how each label is spent, so it has no audit.")
        with self.worker.model(pool) as modeller:
            drawn = modeller.offered(modeller.model.audit(modeller.labels_for_asking(), tab.task, n))
        with self.lock:
            self.assigner.start_audit(tab.task, {query.item: query.weight or 1.0 for query in drawn})

    def review(self, tab: Tab, label: str | None, most: int) -> tuple[dict[Any, int], Any, "dict[str, Suggestion]"]:
        """How many predictions each class has, the class shown, and its least sure ones, which the tab now holds.

        Numbers all stand under None.
        """
        self.require_task(tab.task)
        predictions, by_class = self.worker.suggestions(self.frozen(), tab.task), dict[Any, list[str]]()
        snapshot, audit = self.frozen().snapshot, self.assigner.audits.get(tab.task, {})
        for item, suggestion in predictions.items():
            is_audited = item in audit or (item in snapshot.asked and snapshot.asked[item].weight is not None)
            if snapshot.is_free(item) and not is_audited:
                by_class.setdefault(None if suggestion.confidence is None else suggestion.label, []).append(item)
        label = label if label in by_class else min(by_class, default=None)
        with self.lock:
            withheld, shown = self.assigner.under_review(tab), dict[str, "Suggestion"]()
            for item in by_class.get(label, ()):
                if len(shown) == most:
                    break
                if item not in withheld and self.pool.snapshot.is_free(item):
                    shown[item] = predictions[item]
            self.assigner.reserve(tab, shown)
        return {name: len(items) for name, items in by_class.items()}, label, shown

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
