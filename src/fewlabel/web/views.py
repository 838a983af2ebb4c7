"""What the page shows, as JSON."""

from hashlib import sha256
from itertools import islice
from typing import TYPE_CHECKING, Any

from fewlabel.labelling import campaign
from fewlabel.labelling.batches import shown
from fewlabel.labelling.class_lists import classes_of
from fewlabel.labelling.live.advisor import SURE
from fewlabel.labelling.live.dealer import Hand, Seat
from fewlabel.labelling.live.desk import Desk
from fewlabel.labelling.project import Project

if TYPE_CHECKING:
    from fewlabel.labelling.modelling import Guess

PAGE = 30  # rows of the review, and of the history


def pool_key(project: Project) -> str:
    """Tells a page that was left open from one for this store, should another pool be served at its address."""
    return sha256(bytes(project.store.resolve())).hexdigest()[:16]


def pool_view(project: Project, who: str) -> dict[str, Any]:
    return {"key": pool_key(project), "name": project.pool.resolve().name, "tasks": project.tasks, "who": who}


def item_view(project: Project, item: str, guess: "Guess | None" = None) -> dict[str, Any]:
    row, asked = project.row_of[item], project.state.asked.get(item)
    is_audit = asked is not None and asked.weight is not None
    fields = [
        {"name": name, "type": column.type, "value": None if column.type == "image" else shown(column, row)}
        for name, column in project.data.inputs.columns.items()
        if column.type != "vector"
    ]
    # A suggestion would sway the very labels that the model is judged by.
    guess = None if is_audit else guess
    return {"id": item, "task": project.task_of(item), "fields": fields, "audit": is_audit, "guess": guess}


def desk_view(desk: Desk, seat: Seat, hand: Hand) -> dict[str, Any]:
    project, advisor = desk.project, desk.advisor

    def guess(item: str) -> "Guess | None":
        picks = advisor.picks.get(task := project.task_of(item))
        if (found := picks.guesses.get(item) if picks else None) is None or found.confidence is None:
            return found
        # The model may lag behind a rename. Only earlier predictors can suggest a class that the task lacks.
        return found if project.setup.priors or project.spellings_of(task).knows(found.label) else None

    with desk.lock:
        return {
            "kind": project.kind,
            "hand": [item_view(project, item, guess(item)) for item in hand.items],
            "empty": hand.empty,
            "tasks": [_task_view(desk, task) for task in {seat.task, *map(project.task_of, hand.items)}],
            "money": campaign.standing(project) if project.setup.campaign else None,
            "problem": advisor.problem,
        }


def _task_view(desk: Desk, task: Any) -> dict[str, Any]:
    project, insight = desk.project, desk.advisor.insights.get(task)
    listed, audit = classes_of(project.setup.classes, task), desk.advisor.audits.get(task, {})
    has_text = "text" in project.data.inputs.schema.values()  # for images, a list's examples are paths
    return {
        "name": task,
        "items": desk.sizes[task],
        "labelled": project.counts[task].total() if task in project.counts else 0,
        "classes": [
            {"name": name, "count": count, "hint": listed[name][0] if has_text and listed.get(name) else ""}
            for name, count in project.class_counts(task).items()
        ],
        "fixed": bool(listed),
        "auditLeft": sum(item not in project.state.answers for item in audit),
        "insight": insight
        and {
            "advice": insight.review.advice.removesuffix(" Try --find."),
            "enough": insight.review.enough,
            "accuracy": insight.review.audit and insight.review.audit.accuracy,
            "sure": insight.sure,
            "sureAbove": SURE,
            "spread": insight.spread,
        },
    }


def review_view(desk: Desk, seat: Seat, label: str | None) -> dict[str, Any]:
    counts, label, guesses = desk.review(seat, label, PAGE)
    with desk.lock:
        rows = [item_view(desk.project, item, guess) for item, guess in guesses.items()]
    classes = [{"name": name, "count": counts[name]} for name in sorted(counts.keys() - {None})]
    return {"classes": classes, "label": label, "total": counts.get(label, 0), "rows": rows}


def history_view(desk: Desk, seat: Seat, label: str | None, start: int) -> dict[str, Any]:
    """A task's labels and skips, newest first."""
    project = desk.frozen()
    labels = project.labels()
    events = [
        event
        for item, event in reversed(project.state.answers.items())
        if item in project.row_of and project.task_of(item) == seat.task and label in (None, labels.get(item))
    ]
    rows = [
        item_view(project, event.item)
        | {"label": labels.get(event.item), "who": event.who or event.detail, "at": event.at}
        for event in islice(events, start, start + PAGE)
    ]
    return {"total": len(events), "start": start, "size": PAGE, "rows": rows}
