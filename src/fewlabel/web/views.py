"""What the page shows, as JSON."""

from hashlib import sha256
from itertools import islice
from typing import TYPE_CHECKING, Any

from fewlabel.labelling import campaign
from fewlabel.labelling.class_lists import classes_of
from fewlabel.labelling.item_tables import shown
from fewlabel.labelling.items import fingerprint
from fewlabel.labelling.live.assignment import Assignment, Tab
from fewlabel.labelling.live.model_worker import SURE
from fewlabel.labelling.live.session import Session
from fewlabel.labelling.pool import Pool

if TYPE_CHECKING:
    from fewlabel.labelling.modelling import Suggestion

PAGE = 30  # rows of the review, and of the history


def pool_key(pool: Pool) -> str:
    """Tells a page that was left open from one for this store, should another pool be served at its address."""
    return sha256(bytes(pool.store.resolve())).hexdigest()[:16]


def pool_view(pool: Pool, who: str) -> dict[str, Any]:
    return {
        "key": pool_key(pool),
        "name": pool.file.resolve().name if pool.file else pool.store.stem,
        "tasks": pool.tasks,
        "who": who,
    }


def item_view(pool: Pool, item: str, suggestion: "Suggestion | None" = None) -> dict[str, Any]:
    row, asked = pool.row_of[item], pool.snapshot.asked.get(item)
    is_audit = asked is not None and asked.weight is not None
    fields = [
        {"name": name, "type": column.type, "value": None if column.type == "image" else shown(column, row)}
        for name, column in pool.data.inputs.columns.items()
        if column.type != "vector"
    ]
    # A suggestion would sway the very labels that the model is judged by.
    suggestion = None if is_audit else suggestion
    seen = fingerprint(pool.rows.copy(item))
    return {
        "id": item,
        "seen": seen,
        "task": pool.task_of(item),
        "fields": fields,
        "audit": is_audit,
        "guess": suggestion,
    }


def session_view(session: Session, tab: Tab, assigned: Assignment) -> dict[str, Any]:
    pool, results = session.pool, session.worker.results

    def suggestion(item: str) -> "Suggestion | None":
        picks = results.picks.get(task := pool.task_of(item))
        if (found := picks.suggestions.get(item) if picks else None) is None or found.confidence is None:
            return found
        # The model may lag behind a rename. Only earlier predictors can suggest a class that the task lacks.
        return (
            found
            if pool.setup.priors or pool.instances.get("priors") or pool.spellings_of(task).knows(found.label)
            else None
        )

    with session.lock:
        return {
            "kind": pool.kind,
            "hand": [item_view(pool, item, suggestion(item)) for item in assigned.items],
            "empty": assigned.empty,
            "tasks": [_task_view(session, task) for task in {tab.task, *map(pool.task_of, assigned.items)}],
            "money": campaign.standing(pool) if pool.setup.campaign else None,
            "problem": results.problem,
        }


def _task_view(session: Session, task: Any) -> dict[str, Any]:
    pool, insight = session.pool, session.worker.results.insights.get(task)
    listed, audit = classes_of(pool.setup.classes, task), session.assigner.audits.get(task, {})
    has_text = "text" in pool.data.inputs.schema.values()  # for images, a list's examples are paths
    return {
        "name": task,
        "items": pool.sizes.get(task, 0),
        "labelled": pool.labelled(task),
        "classes": [
            {"name": name, "count": count, "hint": listed[name][0] if has_text and listed.get(name) else ""}
            for name, count in pool.class_counts(task).items()
        ],
        "fixed": bool(listed),
        "auditLeft": sum(item not in pool.snapshot.answers for item in audit),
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


def review_view(session: Session, tab: Tab, label: str | None) -> dict[str, Any]:
    counts, label, suggestions = session.review(tab, label, PAGE)
    with session.lock:
        rows = [item_view(session.pool, item, suggestion) for item, suggestion in suggestions.items()]
    classes = [{"name": name, "count": counts[name]} for name in sorted(counts.keys() - {None})]
    return {"classes": classes, "label": label, "total": counts.get(label, 0), "rows": rows}


def history_view(session: Session, tab: Tab, label: str | None, start: int) -> dict[str, Any]:
    """A task's labels and skips, newest first."""
    pool = session.frozen()
    labels = pool.labels()
    events = [
        event
        for item, event in reversed(list(pool.snapshot.answers.items()))
        if pool.is_wanted(item) and pool.task_of(item) == tab.task and label in (None, labels.get(item))
    ]
    rows = [
        item_view(pool, event.item)
        | {"label": labels.get(event.item), "who": event.who or event.detail, "at": event.at}
        for event in islice(events, start, start + PAGE)
    ]
    return {"total": len(events), "start": start, "size": PAGE, "rows": rows}
