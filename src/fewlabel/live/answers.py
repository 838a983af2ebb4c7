"""What a person can say of an item. Each answer is checked, and gives the events for an open transaction."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from fewlabel.data.kinds import CLASSES, NUMBER, TAGS
from fewlabel.errors import FewlabelError
from fewlabel.planning import campaign
from fewlabel.store.database import Event, now
from fewlabel.store.items import fingerprint
from fewlabel.store.pool import Pool
from fewlabel.store.snapshot import Given
from fewlabel.store.validation import Validator

Label = str | float | list[str]
LONGEST_NOTE = 2000


@dataclass(frozen=True)
class Answer:
    key: str  # the same when it is sent again
    tab: str
    who: str
    action: Literal["label", "skip", "undo", "note"]
    item: str
    label: Label | None = None
    source: Literal["page", "review", "doubts", "history", "search"] = "page"
    seen: str | None = None  # the fingerprint of the item that was on show
    renames: int | None = None  # how many the page knew of
    was: Label | None = None  # the label that it showed for the item
    note: str = ""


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
            label, settles = _checked_label(pool, answer), _settles(pool, answer)
            _require_up_to_date(pool, answer, settles)
            return [replace(event, label=label, facts={"settles": True} if settles else {})]
        case "skip":
            is_open = answer.item not in pool.snapshot.answers or is_unseen_vote(pool, answer.item, answer.who)
            return [replace(event, action="skipped")] if is_open else []
        case "undo":
            return _undo(pool, replace(event, action="undone"))
        case "note":
            if not 0 < len(note := answer.note.strip()) <= LONGEST_NOTE:
                raise FewlabelError(f"A note needs 1 to {LONGEST_NOTE:,} characters.")
            return [replace(event, action="noted", label=note)]


def is_unseen_vote(pool: Pool, item: str, who: str) -> bool:
    """With votes, others have answered the item and this person has yet to. What they said must not show."""
    return bool(pool.setup.votes) and item in pool.snapshot.votes and who not in pool.snapshot.votes[item]


def is_check(pool: Pool, item: str, who: str) -> bool:
    """A random item tests the model, and a second opinion a label. The model's view would sway either answer."""
    if item in pool.snapshot.labels:
        return item in pool.snapshot.unanswered and is_unseen_vote(pool, item, who)
    return pool.snapshot.is_audited(item)


def _settles(pool: Pool, answer: Answer) -> bool:
    """The queue of doubts does. So does correcting a label that is settled, or without votes one that is another's."""
    if answer.source == "doubts" or answer.was is None:
        return answer.source == "doubts"
    others = pool.snapshot.votes.get(answer.item, {}).keys() - {answer.who}
    return pool.is_settled(answer.item) or (bool(others) and not pool.setup.votes)


def _undo(pool: Pool, undone: Event) -> list[Event]:
    item, snapshot = undone.item, pool.snapshot
    if item not in snapshot.answers:
        return []
    if snapshot.answers[item].tab != undone.tab:
        if not pool.setup.votes:
            raise FewlabelError("Someone has answered this item since. Correct it in the history instead.")
        events = [replace(undone, facts={"beneath": True})]
    elif replaced := snapshot.replaced.get(item):
        events = [undone, *_renamed_since(pool, replaced[-1], undone.who)]
    else:
        return [undone, *_asked_again(pool, undone, snapshot.drawn)]
    is_open = is_unseen_vote(pool.supposing(events), item, undone.who)
    return events + (_asked_again(pool, undone, snapshot.asked) if is_open else [])


def _renamed_since(pool: Pool, earlier: Given, who: str) -> list[Event]:
    """The class of a label that comes back may have left the list."""
    if (event := earlier.event).action == "skipped":
        return []
    label = Validator(pool, earlier.renames)(event.item, event.label)
    return [] if label == event.label else [Event(event.item, "renamed", label, who)]


def _asked_again(pool: Pool, undone: Event, requests: Mapping[str, Event]) -> list[Event]:
    """As it was asked before, so that a random item stays one."""
    if undone.detail != "page":  # it was in a list, not assigned
        return []
    _require_money(pool, undone.item)
    asked = requests.get(undone.item, Event(undone.item, "asked", detail="undo"))
    return [replace(asked, who=undone.who, tab=undone.tab, at=now())]


def _require_money(pool: Pool, item: str) -> None:
    paid_for = item in pool.snapshot.labels or pool.snapshot.is_pending(item)
    if pool.setup.campaign and not paid_for and not campaign.affordable(pool, {pool.task_of(item): 1}):
        raise FewlabelError("The campaign has no money left for this item.")


def _require_up_to_date(pool: Pool, answer: Answer, settles: bool) -> None:
    """No list that has gone stale replaces a label that its user has not seen. A vote replaces none."""
    item, snapshot = answer.item, pool.snapshot
    if not pool.setup.votes:
        standing, label = snapshot.labels.get(item), pool.label_of(item)
    elif settles and item in snapshot.settled:
        standing, label = snapshot.settled[item].event, pool.settled_label(item)
    else:
        return
    is_from_a_list = answer.source in ("review", "search") or answer.was is not None
    if standing is None or standing.tab == answer.tab or not is_from_a_list:
        return
    since = len(snapshot.renames) if answer.renames is None else answer.renames
    if answer.was is None or pool.present(answer.was, pool.task_of(item), since) != label:
        raise FewlabelError(f"{standing.who or 'Someone'} has labelled it meanwhile, and that label stands.")


def _checked_label(pool: Pool, answer: Answer) -> Any:
    """The page sends a number only from its field for numbers, and a list only for tags."""
    fitting = TAGS if isinstance(answer.label, list) else CLASSES if isinstance(answer.label, str) else NUMBER
    pool.kind = pool.kind or fitting
    if pool.kind.form != fitting:
        raise FewlabelError(f"It does not fit, since the kind of label is now {pool.kind}.")
    return Validator(pool, answer.renames)(answer.item, answer.label)
