"""One project, shared by the threads that serve several people."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fewlabel.errors import FewlabelError
from fewlabel.labelling.live.advisor import Advisor
from fewlabel.labelling.live.answers import Answer, answer_events, rename_events
from fewlabel.labelling.live.dealer import Dealer, Hand, Seat
from fewlabel.labelling.project import Project
from fewlabel.labelling.store import Event

if TYPE_CHECKING:
    from fewlabel.labelling.modelling import Guess

WAIT_SECONDS = 2.0  # for a locked store. The page says so and tries again, which is better than silence.


class Desk:
    """Whatever a method has written is on disk when it returns."""

    def __init__(self, project: Project, device: str = "cpu", seed: int = 0) -> None:
        project.kind = project.kind or ("classes" if project.setup.classes else None)
        with project.transaction():
            pass  # finds a store that cannot be written before anyone has labelled
        self.project, self.lock = project, threading.Lock()
        self.sizes = {task: len(rows) for task, rows in project.data.rows_by_task().items()}
        self.advisor = Advisor(project, self.lock, device, seed)
        self.dealer = Dealer(project, self.advisor)
        with self.lock:
            self.advisor.attend(project.tasks[0])

    def answer(self, answer: Answer) -> None:
        with self._transaction() as events:
            events += answer_events(self.project, answer)

    def deal(self, seat: Seat, is_reviewing: bool = False) -> Hand:
        self.require_task(seat.task)
        with self.lock:
            self.dealer.reserve(seat, None if is_reviewing else ())
            return self.dealer.deal(seat, WAIT_SECONDS)

    def leave(self, seat: Seat) -> None:
        with self._transaction() as events:
            self.dealer.reserve(seat, ())
            events += [Event(item, "released", who=seat.who) for item in self.project.state.hand(seat.id)]

    def release_batches(self, seat: Seat) -> None:
        with self._transaction() as events:
            events += [Event(item, "released", who=seat.who) for item in self.dealer.in_batches(seat)]

    def rename(self, seat: Seat, old: str, new: str) -> None:
        self.require_task(seat.task)
        with self._transaction() as events:
            events += rename_events(self.project, seat.task, old, new, seat.who)

    def review(self, seat: Seat, label: str | None, most: int) -> tuple[dict[Any, int], Any, "dict[str, Guess]"]:
        """How many predictions each class has, the class shown, and its least sure ones, which the seat now holds.

        Numbers all stand under None.
        """
        self.require_task(seat.task)
        predictions, by_class = self.advisor.predictions(seat.task), dict[Any, list[str]]()
        state, audit = self.frozen().state, self.advisor.audits.get(seat.task, {})
        for item, guess in predictions.items():
            is_audited = item in audit or (item in state.asked and state.asked[item].weight is not None)
            if state.is_free(item) and not is_audited:
                by_class.setdefault(None if guess.confidence is None else guess.label, []).append(item)
        label = label if label in by_class else min(by_class, default=None)
        with self.lock:
            withheld, shown = self.dealer.under_review(seat), dict[str, "Guess"]()
            for item in by_class.get(label, ()):
                if len(shown) == most:
                    break
                if item not in withheld and self.project.state.is_free(item):
                    shown[item] = predictions[item]
            self.dealer.reserve(seat, shown)
        return {name: len(items) for name, items in by_class.items()}, label, shown

    def frozen(self) -> Project:
        with self.lock:
            return self.project.frozen()

    def require_task(self, task: Any) -> None:
        if task not in self.sizes:
            raise FewlabelError(f"The pool has no task {task!r}. Reload the page.")

    @contextmanager
    def _transaction(self) -> Iterator[list[Event]]:
        with self.lock, self.project.transaction(WAIT_SECONDS) as events:
            yield events
