"""How far a task has come, and what the model makes of it, as JSON."""

from pathlib import Path
from typing import Any

from fewlabel.live.classes import last_merge, tasks_renamed_with
from fewlabel.live.doubts import queue, wrong_among
from fewlabel.live.model_worker import Insight
from fewlabel.live.session import Session, audit_left
from fewlabel.store.class_lists import classes_of
from fewlabel.store.pool import Pool
from fewlabel.store.renames import present_name

FEWEST_FOR_A_RANGE = 3  # labels


def task_view(session: Session, task: Any) -> dict[str, Any]:
    """Call it with the session's lock held."""
    pool, insight = session.pool, session.worker.results.insights.get(task)
    insight = insight if insight and insight.kind == pool.kind else None
    listed, counts, merge = classes_of(pool.setup.classes, task), pool.class_counts(task), last_merge(pool, task)
    doubts = [doubt for item, doubt in queue(pool, [insight] if insight else []).items() if pool.task_of(item) == task]
    return {
        "name": task,
        "items": pool.sizes.get(task, 0),
        "labelled": pool.labelled(task),
        "skipped": sum(pool.is_wanted(item) and pool.task_of(item) == task for item in pool.snapshot.skipped),
        "classes": [
            {"name": name, "count": count, "hint": _description(pool, listed.get(name, []))}
            for name, count in counts.items()
        ],
        "borrowed": _borrowed(pool, task, insight) if insight and not listed and len(pool.all_tasks) > 1 else [],
        "fixed": bool(listed),
        "guessedNames": [] if listed else session.guesses().names.get(task, []),
        "range": _range(pool, task),
        "merge": merge and {"number": merge[0], "old": merge[1].old, "new": merge[1].new},
        "doubts": {"count": len(doubts), "wrong": wrong_among(doubts)},
        "auditLeft": audit_left(pool, task),
        "insight": insight and _insight_view(insight),
    }


def _description(pool: Pool, known: list[str]) -> str:
    """A class's first description or example. Those of images may be paths."""
    has_images = "image" in pool.data.inputs.schema.values()
    return next((text for text in known if not (has_images and Path(text).is_absolute())), "")


def _range(pool: Pool, task: Any) -> list[float] | None:
    if pool.has_classes or pool.labelled(task) < FEWEST_FOR_A_RANGE:
        return None
    numbers = list(map(float, pool.counts[task]))
    return [min(numbers), max(numbers)]


def rename_view(pool: Pool, task: Any, name: str) -> dict[str, Any]:
    """How many labels renaming a class would change, and in how many tasks."""
    counts = [found[name] for t in tasks_renamed_with(pool, task, name) if name in (found := pool.class_counts(t))]
    return {"labels": sum(counts), "tasks": len(counts)}


def _borrowed(pool: Pool, task: Any, insight: Insight) -> list[str]:
    """The classes of the tasks that this one learns from. The model may lag, so each must still be in use."""
    own = pool.spellings_of(task)
    names = {present_name(name, task, pool.snapshot.renames, insight.renames) for name in insight.classes}
    missing = {name for name in names if not own.knows(name)}
    return sorted(name for name in missing if any(name in pool.class_counts(other) for other in pool.counts))


def _insight_view(insight: Insight) -> dict[str, Any]:
    review, curve = insight.review, insight.review.curve
    return {
        "reason": review.reason,
        "curve": curve and {**vars(curve), "isError": curve.is_error, "words": curve.in_words()},
        "sources": review.sources,
    }
