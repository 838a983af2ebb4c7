"""What a person can say of an item. Each answer is checked, and gives the events for an open transaction."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from fewlabel.data.kinds import CLASSES, NUMBER, TAGS
from fewlabel.errors import FewlabelError
from fewlabel.planning import campaign
from fewlabel.store.database import Event, now
from fewlabel.store.items import fingerprint
from fewlabel.store.pool import Pool
from fewlabel.store.validation import Validator

Label = str | float | list[str]


@dataclass(frozen=True)
class Answer:
    key: str  # the same when it is sent again
    tab: str
    who: str
    action: Literal["label", "skip", "undo"]
    item: str
    label: Label | None = None
    source: Literal["page", "review", "history", "search"] = "page"
    seen: str | None = None  # the fingerprint of the item that was on show
    renames: int | None = None  # how many the page knew of
    was: Label | None = None  # the label that it showed for the item


def answer_events(pool: Pool, answer: Answer) -> list[Event]:
    if answer.key in pool.snapshot.keys:
        return []
    if answer.item not in pool.row_of:
        raise FewlabelError("The pool has no item with this id any more.")
    if answer.seen not in (None, fingerprint(pool.rows.copy(answer.item))):
        raise FewlabelError("The pool has changed, and this item is no longer the one that you saw.")
    event = Event(answer.item, "labelled", None, answer.who, answer.source, tab=answer.tab, key=answer.key)
    match answer.action:
        case "label":
            _require_money(pool, answer.item)
            label = _checked_label(pool, answer)
            _require_up_to_date(pool, answer)
            return [replace(event, label=label, facts={"settles": True} if _overrules(pool, answer) else {})]
        case "skip":
            return [] if answer.item in pool.snapshot.answers else [replace(event, action="skipped")]
        case "undo":
            return _undo(pool, replace(event, action="undone"))


def _overrules(pool: Pool, answer: Answer) -> bool:
    """A person who has seen what others answered settles the item. One who has not may only open a dispute."""
    return answer.was is not None and any(pool.snapshot.votes.get(answer.item, {}).keys() - {answer.who})


def _undo(pool: Pool, undone: Event) -> list[Event]:
    item, snapshot = undone.item, pool.snapshot
    if item not in snapshot.answers:
        return []
    if snapshot.answers[item].tab != undone.tab:
        raise FewlabelError("Someone has answered this item since. Correct it in the history instead.")
    if replaced := snapshot.replaced.get(item):
        if (earlier := replaced[-1]).event.action == "skipped":
            return [undone]
        label = Validator(pool, earlier.renames)(item, earlier.event.label)  # its class may have left the list
        return [undone] if label == earlier.event.label else [undone, Event(item, "renamed", label, undone.who)]
    if undone.detail != "page":  # it was in a list, not assigned
        return [undone]
    _require_money(pool, item)
    asked = snapshot.asked.get(item, Event(item, "asked", detail="undo"))
    return [undone, replace(asked, who=undone.who, tab=undone.tab, at=now())]


def _require_money(pool: Pool, item: str) -> None:
    paid_for = item in pool.snapshot.labels or pool.snapshot.is_pending(item)
    if pool.setup.campaign and not paid_for and not campaign.affordable(pool, {pool.task_of(item): 1}):
        raise FewlabelError("The campaign has no money left for this item.")


def _require_up_to_date(pool: Pool, answer: Answer) -> None:
    """No list that has gone stale replaces a label that its user has not seen."""
    standing, task = pool.snapshot.labels.get(answer.item), pool.task_of(answer.item)
    is_from_a_list = answer.source in ("review", "search") or answer.was is not None
    if standing is None or standing.tab == answer.tab or not is_from_a_list:
        return
    latest = len(pool.snapshot.renames)
    since = latest if answer.renames is None else answer.renames
    if answer.was is None or pool.present(answer.was, task, since) != pool.label_of(answer.item):
        raise FewlabelError(f"{standing.who or 'Someone'} has labelled it meanwhile, and that label stands.")


def _checked_label(pool: Pool, answer: Answer) -> Any:
    """The page sends a number only from its field for numbers, and a list only for tags."""
    fitting = TAGS if isinstance(answer.label, list) else CLASSES if isinstance(answer.label, str) else NUMBER
    pool.kind = pool.kind or fitting
    if pool.kind != fitting:
        raise FewlabelError(f"It does not fit, since the kind of label is now {pool.kind}.")
    return Validator(pool, answer.renames)(answer.item, answer.label)
