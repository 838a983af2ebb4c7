"""How far a task has come, and what the model makes of it, as JSON."""

from dataclasses import asdict
from typing import Any

from fewlabel.live.classes import last_merge, tasks_renamed_with
from fewlabel.live.model_worker import SURE, Insight, checked
from fewlabel.live.session import Session, audit_left
from fewlabel.store.class_lists import classes_of
from fewlabel.store.pool import Pool
from fewlabel.store.renames import present_name
from fewlabel.web.items import item_view

SUSPECTS_SHOWN = 3
FEWEST_FOR_A_RANGE = 3  # labels


def task_view(session: Session, task: Any) -> dict[str, Any]:
    """Call it with the session's lock held."""
    pool, insight = session.pool, session.worker.results.insights.get(task)
    insight = insight if insight and insight.kind == pool.kind else None
    listed, counts, merge = classes_of(pool.setup.classes, task), pool.class_counts(task), last_merge(pool, task)
    has_text = "text" in pool.data.inputs.schema.values()  # for images, a list's examples are paths
    return {
        "name": task,
        "items": pool.sizes.get(task, 0),
        "labelled": pool.labelled(task),
        "skipped": sum(pool.is_wanted(item) and pool.task_of(item) == task for item in pool.snapshot.skipped),
        "classes": [
            {"name": name, "count": count, "hint": listed[name][0] if has_text and listed.get(name) else ""}
            for name, count in counts.items()
        ],
        "borrowed": _borrowed(pool, task, insight) if insight and not listed and len(pool.all_tasks) > 1 else [],
        "fixed": bool(listed),
        "guessedNames": [] if listed else session.guesses().names.get(task, []),
        "range": _range(pool, task),
        "merge": merge and {"number": merge[0], "old": merge[1].old, "new": merge[1].new},
        "disputed": sum(pool.is_wanted(item) and pool.task_of(item) == task for item in pool.disputed()),
        "auditLeft": audit_left(pool, task),
        "insight": insight and _insight_view(pool, task, insight),
    }


def _range(pool: Pool, task: Any) -> list[float] | None:
    if pool.has_classes or pool.labelled(task) < FEWEST_FOR_A_RANGE:
        return None
    numbers = list(map(float, pool.counts[task]))
    return [min(numbers), max(numbers)]


def rename_view(pool: Pool, task: Any, name: str) -> dict[str, Any]:
    """How many labels renaming a class would change, and in how many tasks."""
    counts = [found[name] for t in tasks_renamed_with(pool, task, name) if name in (found := pool.class_counts(t))]
    return {"labels": sum(counts), "tasks": len(counts)}


def suspects(pool: Pool, task: Any, insight: Insight | None) -> dict[str, str]:
    """For each label that looks wrong, the likelier class. The model may lag behind a correction or a merge."""
    if insight is None or insight.kind != pool.kind:
        return {}
    found = {}
    for suspect in insight.review.suspects:
        given, likelier = (pool.present(name, task, insight.renames) for name in (suspect.label, suspect.likelier))
        if pool.is_wanted(suspect.id) and pool.label_of(suspect.id) == given != likelier:
            found[suspect.id] = likelier
    return found


def _borrowed(pool: Pool, task: Any, insight: Insight) -> list[str]:
    """The classes of the tasks that this one learns from. The model may lag, so each must still be in use."""
    own = pool.spellings_of(task)
    names = {present_name(name, task, pool.snapshot.renames, insight.renames) for name in insight.classes}
    missing = {name for name in names if not own.knows(name)}
    return sorted(name for name in missing if any(name in pool.class_counts(other) for other in pool.counts))


def _insight_view(pool: Pool, task: Any, insight: Insight) -> dict[str, Any]:
    review = insight.review
    is_final = not audit_left(pool, task) and insight.checked == checked(pool, task)
    accuracy, error = review.audit and review.audit.accuracy, review.error
    likelier = suspects(pool, task, insight)
    return {
        "advice": str(review.reason),
        "enough": review.reason.enough,
        "reason": review.reason,
        "curve": review.curve and asdict(review.curve) | {"isError": review.curve.is_error},
        "accuracy": accuracy if is_final else None,
        "error": error if is_final else None,
        "sources": review.sources,
        "suspects": [
            item_view(pool, item) | {"label": pool.label_of(item), "looksLike": name}
            for item, name in list(likelier.items())[:SUSPECTS_SHOWN]
        ],
        "suspectCount": len(likelier),
        "sure": insight.sure,
        "sureAbove": SURE,
        "spread": insight.spread,
    }
