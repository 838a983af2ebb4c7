"""The slow work, in a thread of its own: encoding, choosing items, predicting and planning a campaign."""

import random
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.data.dataset import rows_by_code
from fewlabel.errors import FewlabelError
from fewlabel.live.encoding import encode_the_rest, encoded_items
from fewlabel.planning import campaign
from fewlabel.progress import log
from fewlabel.store.database import Event
from fewlabel.store.pool import Pool

if TYPE_CHECKING:  # torch takes seconds to load, which the page need not wait for
    from fewlabel.modelling.modeller import Modeller, Suggestion
    from fewlabel.modelling.offer import Query
    from fewlabel.review.review import Review
    from fewlabel.review.suspects import Suspect

PICKS = 8  # chosen ahead for each task, and again after every answer
PLAN_BELOW = 4  # a campaign's next round is planned when fewer items than this are owed
RETRY_SECONDS = 30
IDLE_SECONDS = 0.05  # between two parts of encoding, in which a job or a request can take the model


@dataclass(frozen=True)
class Scope:
    """What items are chosen for: a task, all tasks together, or finding one of a task's classes."""

    task: Any = None
    across: bool = False
    find: str | None = None
    example: str = ""  # a text like those to find
    again_for: str | None = None  # a person, to ask for second opinions in place of new items


@dataclass(frozen=True)
class Picks:
    queries: "Sequence[Query]"  # best first
    suggestions: "Mapping[str, Suggestion]"  # for these and the pending items
    kind: Any
    renames: int  # how many there had been, which the names here know of
    problem: str = ""  # why a class cannot be looked for


@dataclass(frozen=True)
class Insight:
    review: "Review"
    suspects: "Sequence[Suspect]"  # those that are worth a look, the most doubtful first
    votes: Mapping[str, Any]  # the answers that they were judged by
    kind: Any
    classes: Sequence[Any]  # of the task's family, and so more than the task may have used itself
    renames: int


@dataclass(frozen=True)
class Round:
    """Of a campaign."""

    number: int = 0
    quotas: Mapping[Any, int] = field(default_factory=dict)
    stamp: Any = None  # of the pool that it was planned on


@dataclass(frozen=True)
class Results:
    """All that the worker has found. It may lag behind the store, so whoever uses it checks it against that."""

    shuffled: Mapping[Any, Sequence[Sequence[str]]] = field(default_factory=dict)  # by task, each item and its copies
    picks: Mapping[Scope, Picks] = field(default_factory=dict)
    insights: Mapping[Any, Insight] = field(default_factory=dict)
    round: Round = Round()
    encoded: float | None = None  # the share of a large pool, until items are chosen from all of it
    problem: str = ""


@dataclass(frozen=True)
class Job:
    pool: Pool  # a frozen copy
    scopes: tuple[Scope, ...]  # to bring up to date
    owed: Mapping[Any, int] = field(default_factory=dict)  # what a campaign has yet to hand out
    round: int = 0  # the last that `owed` takes in


class ModelWorker:
    """Takes jobs, and publishes each finding by replacing `results`."""

    def __init__(self, device: str, seed: int) -> None:
        self.results = Results()
        self.strategy: Any = "auto"
        self._device, self._seed = device, seed
        self._job: Job | None = None
        self._modeller: Modeller | None = None
        self._job_lock, self._model_lock = threading.Lock(), threading.Lock()
        self._done: dict[Any, Any] = {}  # for each step, the stamp of the pool that it was last done on
        self._next_review = 0.0
        self._encoding: Iterator[float] | None = None
        self._suggestions: Mapping[str, Suggestion] = {}
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="model worker", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        """It replaces a job that is still waiting, and takes on its scopes."""
        with self._job_lock:
            waiting = self._job.scopes if self._job else ()
            self._job = replace(job, scopes=tuple(dict.fromkeys([*waiting, *job.scopes])))
        self._wake.set()

    def stop(self, seconds: float | None = None) -> bool:
        """False if it is still busy after that long."""
        self._stop.set()
        self._wake.set()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    @contextmanager
    def model(self, pool: Pool) -> Iterator["Modeller"]:
        """Sole use of the model, for a request that can wait."""
        if not self.results.picks:
            raise FewlabelError(self.results.problem or "The model is still reading the items. Try again in a moment.")
        with self._model_lock:
            yield self._modeller_for(pool)

    def suggestions(self, pool: Pool, task: Any) -> "Mapping[str, Suggestion]":
        """For a task's unlabelled items that are encoded, least sure first."""
        with self.model(pool) as modeller:
            if self._done.get("predict") != (now := (task, stamp(pool), self.results.encoded is None)):
                wanted = encoded_items(modeller, task) - pool.snapshot.labels.keys()
                items = [item for copies in self.results.shuffled[task] for item in copies if item in wanted]
                self._suggestions = dict(sorted(modeller.suggestions(items).items(), key=lambda pair: -pair[1].doubt))
                self._done["predict"] = now
            return self._suggestions

    def _run(self) -> None:
        logged = ""
        while self._wake.wait() and not self._stop.is_set():
            self._wake.clear()
            with self._job_lock:
                job, self._job = self._job, None
            try:
                if job:
                    self._publish(problem="")  # at once, since another try at a download can take minutes
                    self._work(job)
                while self._encoding and not self._wake.wait(IDLE_SECONDS):
                    self._encode_a_part()
            except Exception as error:  # labelling goes on without a model, and the page says why
                is_expected = isinstance(error, FewlabelError)
                self._publish(problem=str(error) if is_expected else repr(error))
                if logged != (logged := self.results.problem):
                    log.error("The model has stopped: %s", error, exc_info=not is_expected)
                self._stop.wait(RETRY_SECONDS)

    def _encode_a_part(self) -> None:
        with self._model_lock:
            assert self._modeller and self._encoding
            try:
                share = next(self._encoding, None)
            except Exception:
                self._encoding = encode_the_rest(self._modeller)  # the next try resumes from the cache
                raise
            if share is None:
                self._modeller.encode(everything=True)
                self._encoding = None
            self._publish(encoded=share)

    def _publish(self, **found: Any) -> None:
        self.results = replace(self.results, **found)

    def _work(self, job: Job) -> None:
        pool, scopes = job.pool, job.scopes
        if self._done.get("shuffle") != pool.has_classes:
            self._publish(shuffled=_shuffled(pool, self._seed))
            self._done["shuffle"] = pool.has_classes
        with self._model_lock:
            if self._needs_a_round(job):
                self._publish(round=Round(job.round + 1, self._plan(job), stamp(pool)))
                scopes = (*map(Scope, islice(self.results.round.quotas, 2)), *scopes)
            for scope in self._outdated("pick", scopes, pool):
                self._publish(picks={**self.results.picks, scope: self._pick(pool, scope)})
            # Reviews take at most a quarter of the time, and picks get the rest.
            if (start := time.monotonic()) > self._next_review:
                for task in self._outdated("review", (scope.task for scope in scopes if not scope.across), pool):
                    self._publish(insights={**self.results.insights, task: self._review(pool, task)})
                self._next_review = start + 4 * (time.monotonic() - start)

    def _outdated(self, step: str, tasks: Iterable[Any], pool: Pool) -> Iterator[Any]:
        now = stamp(pool), self.strategy
        for task in tasks:
            if self._done.get((step, task)) != now and not self._stop.is_set():
                yield task
                self._done[step, task] = now

    def _modeller_for(self, pool: Pool) -> "Modeller":
        from fewlabel.modelling.modeller import Modeller

        last, self._modeller = self._modeller, Modeller.of(pool, self._device, self._seed, self._modeller)
        if last is None or last.encoding is not self._modeller.encoding:
            self._encoding = encode_the_rest(self._modeller)
        return self._modeller

    def _pick(self, pool: Pool, scope: Scope) -> Picks:
        modeller, problem = self._modeller_for(pool), ""
        if scope.again_for is not None:
            return Picks(_second_opinions(modeller, scope.again_for, scope), {}, pool.kind, 0)
        try:
            queries = self._choose(modeller, scope)
        except FewlabelError as error:
            if scope.find is None:
                raise
            modeller.encode()  # a model that has failed is not the search's fault
            queries, problem = [], str(error)
        held = [
            i for i in pool.snapshot.pending if i in pool.row_of and (scope.across or pool.task_of(i) == scope.task)
        ]
        suggestions = modeller.suggestions([*(query.item for query in queries), *held])
        return Picks(queries, suggestions, pool.kind, len(pool.snapshot.renames), problem)

    def _choose(self, modeller: "Modeller", scope: Scope) -> "list[Query]":
        from fewlabel.modelling.asking import Asker

        if scope.find is not None:
            name = modeller.pool.spellings_of(scope.task).nearest(scope.find)
            return Asker(modeller).find(scope.task, name, PICKS, [scope.example] if scope.example else [])
        if scope.across:
            return Asker(modeller).ask_across(PICKS, self.strategy)
        return Asker(modeller).ask({scope.task: PICKS}, self.strategy)

    def _review(self, pool: Pool, task: Any) -> Insight:
        from fewlabel.review.review import reviews
        from fewlabel.review.suspects import WORTH_A_LOOK, doubts, suspects

        modeller = self._modeller_for(pool)
        review, family = reviews(modeller, [task])[task], modeller.family(task)
        doubt, contested = doubts(family), pool.disputed()
        places = [n for n, item in enumerate(family.items) if doubt[n] >= WORTH_A_LOOK or item in contested]
        found = [each for each in suspects(family, np.array(places, int), doubt) if pool.task_of(each.id) == task]
        return Insight(review, found, pool.snapshot.votes, pool.kind, family.classes, len(pool.snapshot.renames))

    def _needs_a_round(self, job: Job) -> bool:
        last, is_running_out = self.results.round, sum(job.owed.values()) < PLAN_BELOW
        return (
            bool(job.pool.setup.campaign)
            and is_running_out
            and job.round == last.number
            and last.stamp != stamp(job.pool)
        )

    def _plan(self, job: Job) -> dict[Any, int]:
        pool = job.pool
        # A round that went out as a file is not planned past, just as a campaign's own step would not.
        if any(item in pool.row_of for item in (*pool.snapshot.in_batches, *(e.item for e in pool.snapshot.waiting))):
            return {}
        owed: list[Event] = []  # as good as pending, or they would be granted again
        for task, count in Counter(job.owed).items():
            free = (copies[0] for copies in self.results.shuffled[task] if pool.snapshot.is_free(copies[0]))
            owed += [Event(item, "asked") for item in islice(free, count)]
        try:
            return campaign.next_quotas(pool.supposing(owed), self._modeller_for(pool))
        except campaign.Paused:
            return {}


def _second_opinions(modeller: "Modeller", who: str, scope: Scope) -> "list[Query]":
    """In random order, since a page takes only some of them, and those in doubt must not crowd out the rest."""
    from fewlabel.modelling.second_opinions import second_opinions

    queries = second_opinions(modeller, who, modeller.pool.tasks if scope.across else [scope.task], PICKS)
    return [queries[n] for n in modeller.encoding.rng.permutation(len(queries))]


def stamp(pool: Pool) -> Any:
    """Changes whenever the results could. Pending items expire without an event."""
    return pool.version, len(pool.snapshot.pending), pool.kind, pool.setup


def _shuffled(pool: Pool, seed: int) -> dict[Any, list[list[str]]]:
    groups = [pool.data.ids[rows[pool.wanted[rows]]].tolist() for rows in rows_by_code(pool.data.copies(pool.kind))]
    random.Random(seed).shuffle(groups)
    by_task: dict[Any, list[list[str]]] = {}
    for copies in filter(None, groups):
        by_task.setdefault(pool.task_of(copies[0]), []).append(copies)
    return by_task
