"""Handing out items, so that each goes to one person and nobody waits for the model."""

import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal, TypeAlias

from fewlabel.labelling import campaign
from fewlabel.labelling.live.advisor import Advisor
from fewlabel.labelling.project import Project
from fewlabel.labelling.state import ON_A_PAGE, age
from fewlabel.labelling.store import Event, now

# A page holds the item on show and two more. With more, it would be slower to profit from each answer.
HAND = 3
FEWEST = 2  # below which random items stand in for picks that are late
PATIENCE_SECONDS = 5.0  # for a task's first picks
REVIEW_SECONDS = 90  # for which a silent page keeps the predictions that it shows

Empty: TypeAlias = Literal["preparing", "batch", "held", "spent", "done"]


@dataclass(frozen=True)
class Seat:
    """A browser tab."""

    id: str
    who: str
    task: str | None = None  # the one that it shows


@dataclass(frozen=True)
class Hand:
    items: list[str]
    empty: Empty | None  # why there are none


class Dealer:
    """Call its methods with the advisor's lock held."""

    def __init__(self, project: Project, advisor: Advisor) -> None:
        self._project, self._advisor = project, advisor
        self._first_wanted: dict[Any, float] = {}
        self._cursors: Counter[Any] = Counter()  # where each task's search for a random item resumes
        self._reviews: dict[str, tuple[float, set[str]]] = {}  # by seat, when it was heard and what it shows

    def deal(self, seat: Seat, wait: float) -> Hand:
        """Fill the seat's hand, and renew its hold on what it has."""
        project, advisor = self._project, self._advisor
        with project.transaction(wait) as events:
            held = project.state.hand(seat.id)
            kept = [item for item in held if self._belongs(item, seat)]
            events += [Event(item, "released", who=seat.who) for item in held if item not in kept]
            asked = (project.state.asked[item] for item in kept)
            events += [replace(event, at=now()) for event in asked if age(event) > ON_A_PAGE / 2]
            if project.setup.campaign:
                dealt = self._take_owed(seat, len(kept))
            else:
                is_ready = self._is_ready(seat.task)
                dealt = self._take(seat, seat.task, len(kept), HAND) if is_ready else []
            events += dealt
        if project.setup.campaign:
            advisor.owed -= Counter(project.task_of(event.item) for event in dealt)
            is_ready = advisor.has_planned and not advisor.owed
        items = kept + [event.item for event in dealt]
        advisor.attend(*map(project.task_of, items), *islice(advisor.owed, 2), seat.task)
        return Hand(items, None if items else self._why_empty(seat) if is_ready else "preparing")

    def in_batches(self, seat: Seat) -> list[str]:
        """The items of unanswered batch files that the seat could have instead."""
        return sorted(item for item in self._project.state.in_batches if self._belongs(item, seat))

    def _why_empty(self, seat: Seat) -> Empty:
        if self.in_batches(seat):
            return "batch"
        if any(self._belongs(item, seat) for item in self._project.state.pending | self.under_review(seat)):
            return "held"
        return "spent" if self._project.setup.campaign else "done"

    def reserve(self, seat: Seat, items: Collection[str] | None = None) -> None:
        """Keep the predictions that a seat reviews from the others. Without `items`, those that it had."""
        self._reviews[seat.id] = (
            time.monotonic(),
            set(self._reviews.get(seat.id, (0, ()))[1] if items is None else items),
        )

    def under_review(self, but_for: Seat) -> set[str]:
        oldest = time.monotonic() - REVIEW_SECONDS
        self._reviews = {seat: review for seat, review in self._reviews.items() if review[0] > oldest}
        return {item for seat, (_, items) in self._reviews.items() if seat != but_for.id for item in items}

    def _belongs(self, item: str, seat: Seat) -> bool:
        project = self._project
        return item in project.row_of and (bool(project.setup.campaign) or project.task_of(item) == seat.task)

    def _take_owed(self, seat: Seat, held: int) -> list[Event]:
        """A campaign's next items, task by task, as far as its money goes."""
        owed, events = self._advisor.owed, list[Event]()
        for task in list(owed):
            if held + len(events) >= HAND or not self._is_ready(task):
                break
            events += (taken := self._take(seat, task, held + len(events), owed[task]))
            if len(taken) < owed[task]:
                if held + len(events) >= FEWEST:
                    break
                owed[task] = len(taken)  # even at random, the task has no more
        wanted = Counter(self._project.task_of(event.item) for event in events)
        granted = Counter(campaign.affordable(self._project, wanted) if wanted else {})
        for task in wanted - granted:  # the money went elsewhere since the round was planned
            owed[task] = granted[task]
        by_task = {task: [e for e in events if self._project.task_of(e.item) == task] for task in wanted}
        return [event for task, taken in by_task.items() for event in taken[: granted[task]]]

    def _take(self, seat: Seat, task: Any, held: int, most: int) -> list[Event]:
        advisor, state, withheld = self._advisor, self._project.state, self.under_review(seat)
        taken: dict[str, Event] = {}

        def offer(items: Iterator[str], fill_to: int, detail: str, weights: dict[str, float]) -> None:
            while len(taken) < min(fill_to - held, most) and (item := next(items, None)) is not None:
                if state.is_free(item) and item not in withheld and item not in taken:
                    taken[item] = Event(item, "asked", None, seat.who, detail, weight=weights.get(item), seat=seat.id)

        audit = advisor.audits.get(task, {})
        offer(iter(audit), HAND, "audit: drawn at random to estimate accuracy", audit)
        if picks := advisor.picks.get(task):
            offer(iter(picks.items), HAND, f"auto: {picks.reason}", {})
        offer(self._at_random(task), FEWEST, "random: the model's choice was not ready", {})
        return list(taken.values())

    def _at_random(self, task: Any) -> Iterator[str]:
        shuffled = self._advisor.shuffled.get(task, [])
        for _ in shuffled:
            self._cursors[task] += 1
            if all(map(self._project.state.is_free, copies := shuffled[self._cursors[task] % len(shuffled)])):
                yield copies[0]

    def _is_ready(self, task: Any) -> bool:
        """False while a task's first picks are still worth waiting for."""
        advisor, waited = self._advisor, time.monotonic() - self._first_wanted.setdefault(task, time.monotonic())
        return bool(advisor.shuffled and (task in advisor.picks or advisor.problem or waited >= PATIENCE_SECONDS))
