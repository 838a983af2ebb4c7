"""What a person can do to the labels. Each function checks it, and gives the events for an open transaction."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from fewlabel.data import cells
from fewlabel.errors import FewlabelError, suggestion
from fewlabel.labelling import campaign
from fewlabel.labelling.batches import SKIP
from fewlabel.labelling.class_lists import EVERY_TASK, with_renamed
from fewlabel.labelling.project import Project
from fewlabel.labelling.store import Event, now

LONGEST_NAME = 200


@dataclass(frozen=True)
class Answer:
    key: str  # the same when it is sent again
    seat: str
    who: str
    action: Literal["label", "skip", "undo"]
    item: str
    label: str | float | None = None
    source: Literal["page", "review", "history"] = "page"


def answer_events(project: Project, answer: Answer) -> list[Event]:
    if answer.key in project.state.keys:
        return []
    if answer.item not in project.row_of:
        raise FewlabelError(f"The pool has no item with the id {answer.item!r}.")
    event = Event(answer.item, "labelled", None, answer.who, answer.source, seat=answer.seat, key=answer.key)
    match answer.action:
        case "label":
            _require_money(project, answer.item)
            return [replace(event, label=_checked_label(project, project.task_of(answer.item), answer.label))]
        case "skip":
            return [] if answer.item in project.state.labels else [replace(event, action="skipped")]
        case "undo":
            return _undo(project, replace(event, action="undone"))


def _undo(project: Project, undone: Event) -> list[Event]:
    item, state = undone.item, project.state
    if item not in state.answers:
        return []
    if state.answers[item].seat != undone.seat:
        raise FewlabelError("Someone has answered this item since. Correct it in the history instead.")
    if earlier := state.replaced.get(item):
        if project.kind == "classes":  # its class may have left the list
            _checked_label(project, project.task_of(item), cells.as_text(earlier[-1].label))
        return [undone]
    if undone.detail != "page":  # it was in a list, not in the hand
        return [undone]
    _require_money(project, item)
    asked = state.asked.get(item, Event(item, "asked", detail="undo"))
    return [undone, replace(asked, who=undone.who, seat=undone.seat, at=now())]


def _require_money(project: Project, item: str) -> None:
    paid_for = item in project.state.labels or project.state.is_pending(item)
    if project.setup.campaign and not paid_for and not campaign.affordable(project, {project.task_of(item): 1}):
        raise FewlabelError("The campaign has no money left for this item.")


def _checked_label(project: Project, task: Any, label: str | float | None) -> str | float:
    """The first label of all settles the kind."""
    project.kind = project.kind or ("classes" if isinstance(label, str) or project.setup.classes else "number")
    if project.kind == "number":
        if label is None or isinstance(label, str) or not math.isfinite(label):
            raise FewlabelError(f"{label!r} is not a number, and this pool's labels are numbers.")
        return float(label)
    if not isinstance(label, str):
        raise FewlabelError(f"{label!r} is not a class's name, and this pool's labels are classes.")
    spellings = project.spellings_of(task)
    if (name := spellings.match(label if spellings.knows(label) else _checked_name(label))) is None:
        raise FewlabelError(f"{label!r} is not in the class list. {suggestion(label, spellings.listed)}")
    return name


def _checked_name(typed: str) -> str:
    name = " ".join(cells.as_text(typed).split())
    if name in ("", SKIP) or len(name) > LONGEST_NAME:
        raise FewlabelError(f"A class needs a name of 1 to {LONGEST_NAME} characters, other than {SKIP}.")
    return name


def rename_events(project: Project, task: Any, old: str, new: str, who: str) -> list[Event]:
    """Give a class another name, or merge it into the class that has that name.

    A class that the list gives to every task is renamed in them all.
    """
    known, new = project.class_counts(task), _checked_name(new)
    if old not in known:
        raise FewlabelError(f"There is no class {old!r} any more.")
    new = next((name for name in known if name != old and cells.name_key(name) == cells.name_key(new)), new)
    tasks = {*project.tasks, *project.counts} if old in project.setup.classes.get(EVERY_TASK, {}) else {task}
    events = [
        Event(item, "renamed", new, who, old)
        for item, label in project.labels().items()
        if label == old and project.task_of(item) in tasks
    ]
    project.setup = replace(project.setup, classes=with_renamed(project.setup.classes, tasks, old, new))
    return events
