"""The slow work, in a thread of its own: encoding, choosing items, predicting and planning a campaign."""

import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from fewlabel.data.dataset import rows_by_code
from fewlabel.errors import FewlabelError
from fewlabel.labelling import campaign
from fewlabel.labelling.project import Project
from fewlabel.labelling.store import Event
from fewlabel.progress import log

if TYPE_CHECKING:  # torch takes seconds to load, which the page need not wait for
    from fewlabel.labelling.modelling import Guess, Tasks
    from fewlabel.selection.review import Review

PICKS = 8  # chosen ahead for each task, and again after every answer
PLAN_BELOW = 4  # a campaign's next round is planned when fewer items than this are owed
SURE = 0.9
SAMPLE = 2000  # items on which the share of sure ones is measured
RETRY_SECONDS = 30


@dataclass(frozen=True)
class Picks:
    items: list[str]
    reason: str
    guesses: "dict[str, Guess]"  # for these and the pending items


@dataclass(frozen=True)
class Insight:
    review: "Review"
    sure: float | None  # the share of the pool, for classes
    spread: float | None  # of a typical prediction, for numbers


class Advisor:
    """Works from frozen copies of the project, and publishes what it finds in its attributes.

    Those may lag behind the store, so whoever uses them checks them against it. `lock` guards the project and `owed`.
    """

    def __init__(self, project: Project, lock: threading.Lock, device: str, seed: int) -> None:
        self._project, self._lock, self.device, self._seed = project, lock, device, seed
        self.shuffled: dict[Any, list[list[str]]] = {}  # by task, each item followed by its copies
        self.picks: dict[Any, Picks] = {}
        self.insights: dict[Any, Insight] = {}
        self.audits: dict[Any, dict[str, float]] = {}  # by task, the drawn items' weights
        self.owed: Counter[Any] = Counter()  # the items of each task that a campaign has yet to hand out
        self.problem = ""
        self._tasks: Tasks | None = None
        self._modelling = threading.Lock()
        self._wanted: dict[Any, None] = {}
        self._done: dict[Any, Any] = {}  # for each job, the stamp of the project that it was last done on
        self._next_review = 0.0
        self._predictions: dict[str, Guess] = {}
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="advisor", daemon=True)
        self._thread.start()

    def attend(self, *tasks: Any) -> None:
        """Bring these tasks up to date soon. Call it with the lock held."""
        self._wanted |= dict.fromkeys(tasks)
        self._wake.set()

    def stop(self, seconds: float | None = None) -> bool:
        """False if it is still busy after that long."""
        self._stop.set()
        self._wake.set()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    @property
    def has_planned(self) -> bool:
        """Whether `owed` takes in all that has happened. Call it with the lock held."""
        return self._done.get("plan") == _stamp(self._project)

    @contextmanager
    def model(self) -> Iterator["Tasks"]:
        """Sole use of the model, for a request that can wait. Its `project` is a fresh frozen copy."""
        if self._tasks is None or not self.picks:
            raise FewlabelError(self.problem or "The model is still reading the items. Try again in a moment.")
        with self._modelling:
            with self._lock:
                project = self._project.frozen()
            yield self._tasks_for(project)

    def predictions(self, task: Any) -> "dict[str, Guess]":
        """For a task's unlabelled items, least sure first."""
        with self.model() as tasks:
            labels, stamp = tasks.project.state.labels, (task, _stamp(tasks.project))
            if self._done.get("predict") != stamp:
                items = [item for copies in self.shuffled[task] for item in copies if item not in labels]
                guesses = tasks.catch_up(only=[task]).guesses(task, items)
                self._predictions = dict(sorted(guesses.items(), key=lambda pair: -pair[1].doubt))
                self._done["predict"] = stamp
            return self._predictions

    def draw_audit(self, task: Any, n: int) -> None:
        with self.model() as tasks:
            if tasks.project.setup.campaign:
                raise FewlabelError("A campaign decides how each label is spent, so it has no audit.")
            active = tasks.catch_up(only=[task]).by_name[task]
            active.release(drawn := active.audit(n))
            self.audits[task] = {item: active.audited[item] for item in drawn}

    def _run(self) -> None:
        while self._wake.wait() and not self._stop.is_set():
            self._wake.clear()
            try:
                self._work()
                self.problem = ""
            except Exception as error:  # labelling goes on without a model, and the page says why
                self.problem = (
                    f"{error} Then start the server again." if isinstance(error, FewlabelError) else repr(error)
                )
                log.error("The model has stopped: %s", error, exc_info=not isinstance(error, FewlabelError))
                self._stop.wait(RETRY_SECONDS)

    def _work(self) -> None:
        with self._lock:
            project, owed = self._project.frozen(), self.owed.copy()
            wanted, self._wanted = self._wanted, {}
        stamp = _stamp(project)
        if self._done.get("shuffle") != (project.kind == "number"):
            self.shuffled = _shuffled(project, self._seed)
            self._done["shuffle"] = project.kind == "number"
        with self._modelling:
            if project.setup.campaign and owed.total() < PLAN_BELOW and self._done.get("plan") != stamp:
                self._plan(project.frozen(), owed)
            for task in wanted:
                if self._done.get(("pick", task)) != stamp and not self._stop.is_set():
                    self.picks[task] = self._pick(self._tasks_for(project), task)
                    self._done["pick", task] = stamp
            # Reviews take at most a quarter of the time, and picks get the rest.
            if (start := time.monotonic()) > self._next_review:
                for task in wanted:
                    if self._done.get(("review", task)) != stamp and not self._stop.is_set():
                        self.insights[task] = self._review(self._tasks_for(project), task)
                        self._done["review", task] = stamp
                self._next_review = start + 4 * (time.monotonic() - start)

    def _tasks_for(self, project: Project) -> "Tasks":
        from fewlabel.labelling.modelling import Tasks

        setup = project.kind == "number", replace(project.setup, campaign={})
        if self._tasks is None or self._done.get("build") != setup:
            self._tasks = Tasks(project, self.device, seed=self._seed + len(project.state.asked))
            self._done["build"] = setup
        self._tasks.project = project
        return self._tasks

    def _pick(self, tasks: "Tasks", task: Any) -> Picks:
        project, active = tasks.project, tasks.catch_up(only=[task]).by_name[task]
        active.release(items := active.ask(PICKS))
        held = [i for i in project.state.pending if i in project.row_of and project.task_of(i) == task]
        return Picks(items, active.reason, tasks.guesses(task, items + held))

    def _review(self, tasks: "Tasks", task: Any) -> Insight:
        review = tasks.catch_up(only=[task]).by_name[task].review()
        guesses = tasks.guesses(task, [copies[0] for copies in self.shuffled[task][:SAMPLE]])
        if not guesses:
            return Insight(review, None, None)
        if tasks.project.kind == "number":
            return Insight(review, None, sorted(guess.doubt for guess in guesses.values())[len(guesses) // 2])
        labels = tasks.project.state.labels
        sure = sum(item in labels or guess.doubt <= 1 - SURE for item, guess in guesses.items())
        return Insight(review, sure / len(guesses), None)

    def _plan(self, project: Project, owed: Counter[Any]) -> None:
        # A round that went out as a file is not planned past, just as `fewlabel campaign` would not.
        stamp, is_waiting = _stamp(project), any(item in project.row_of for item in project.state.in_batches)
        for task, count in owed.items():  # as good as pending, or they would be granted again
            free = (copies[0] for copies in self.shuffled[task] if project.state.is_free(copies[0]))
            project.state.apply([Event(item, "asked") for item in islice(free, count)])
        quotas = {} if is_waiting else campaign.next_quotas(project, self.device)
        with self._lock:
            self.owed += Counter(quotas)
            self._done["plan"] = stamp
            self.attend(*islice(self.owed, 2))


def _stamp(project: Project) -> Any:
    """Changes whenever the advice could. Pending items expire without an event."""
    return project.version, len(project.state.pending), project.kind, project.setup


def _shuffled(project: Project, seed: int) -> dict[Any, list[list[str]]]:
    groups = [project.data.ids[rows].tolist() for rows in rows_by_code(project.data.copies(project.kind))]
    random.Random(seed).shuffle(groups)
    by_task: dict[Any, list[list[str]]] = {}
    for copies in groups:
        by_task.setdefault(project.task_of(copies[0]), []).append(copies)
    return by_task
