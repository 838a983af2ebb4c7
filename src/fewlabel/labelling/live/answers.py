"""What a person can do to the labels. Each function checks it, and gives the events for an open transaction."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from fewlabel.data import cells
from fewlabel.data.kinds import CLASSES, NUMBER
from fewlabel.errors import FewlabelError
from fewlabel.labelling import campaign
from fewlabel.labelling.class_lists import EVERY_TASK, with_renamed
from fewlabel.labelling.items import fingerprint
from fewlabel.labelling.pool import Pool
from fewlabel.labelling.store import Event, now
from fewlabel.labelling.validation import Validator, checked_name


@dataclass(frozen=True)
class Answer:
    key: str  # the same when it is sent again
    seat: str
    who: str
    action: Literal["label", "skip", "undo"]
    item: str
    label: str | float | None = None
    source: Literal["page", "review", "history"] = "page"
    seen: str | None = None  # the fingerprint of the item that was on show


def answer_events(pool: Pool, answer: Answer) -> list[Event]:
    if answer.key in pool.snapshot.keys:
        return []
    if answer.item not in pool.row_of:
        raise FewlabelError(f"The pool has no item with the id {answer.item!r}.")
    if answer.seen not in (None, fingerprint(pool.rows.copy(answer.item))):
        raise FewlabelError(f"The pool has changed, and item {answer.item} is no longer the one that you saw.")
    event = Event(answer.item, "labelled", None, answer.who, answer.source, seat=answer.seat, key=answer.key)
    match answer.action:
        case "label":
            _require_money(pool, answer.item)
            return [replace(event, label=_checked_label(pool, answer.item, answer.label))]
        case "skip":
            return [] if answer.item in pool.snapshot.labels else [replace(event, action="skipped")]
        case "undo":
            return _undo(pool, replace(event, action="undone"))


def _undo(pool: Pool, undone: Event) -> list[Event]:
    item, snapshot = undone.item, pool.snapshot
    if item not in snapshot.answers:
        return []
    if snapshot.answers[item].seat != undone.seat:
        raise FewlabelError("Someone has answered this item since. Correct it in the history instead.")
    if earlier := snapshot.replaced.get(item):
        Validator(pool)(item, earlier[-1].event.label)  # its class may have left the list
        return [undone]
    if undone.detail != "page":  # it was in a list, not assigned
        return [undone]
    _require_money(pool, item)
    asked = snapshot.asked.get(item, Event(item, "asked", detail="undo"))
    return [undone, replace(asked, who=undone.who, seat=undone.seat, at=now())]


def _require_money(pool: Pool, item: str) -> None:
    paid_for = item in pool.snapshot.labels or pool.snapshot.is_pending(item)
    if pool.setup.campaign and not paid_for and not campaign.affordable(pool, {pool.task_of(item): 1}):
        raise FewlabelError("The campaign has no money left for this item.")


def _checked_label(pool: Pool, item: str, label: Any) -> Any:
    """The first label of all settles the kind. The page sends a number only from its field for numbers."""
    pool.kind = pool.kind or (CLASSES if isinstance(label, str) else NUMBER)
    if isinstance(label, str) != pool.kind.has_classes and not isinstance(label, list):
        raise FewlabelError(f"{label!r} does not fit: this pool's labels are {pool.kind}. Reload the page.")
    return Validator(pool)(item, label)


def rename_events(pool: Pool, task: Any, old: str, new: str, who: str) -> list[Event]:
    """Give a class another name, or merge it into the class that has that name.

    A class that the list gives to every task is renamed in them all.
    """
    known, new = pool.class_counts(task), checked_name(new)
    if old not in known:
        raise FewlabelError(f"There is no class {old!r} any more.")
    new = next((name for name in known if name != old and cells.name_key(name) == cells.name_key(new)), new)
    tasks = {*pool.all_tasks, *pool.counts} if old in pool.setup.classes.get(EVERY_TASK, {}) else {task}
    kind = pool.kind or CLASSES
    events = [
        Event(item, "renamed", kind.renamed(label, lambda name: new if name == old else name), who, old)
        for item, label in pool.labels().items()
        if old in kind.names(label) and pool.task_of(item) in tasks
    ]
    pool.setup = replace(pool.setup, classes=with_renamed(pool.setup.classes, tasks, old, new))
    return events
