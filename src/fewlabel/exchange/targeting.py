"""Checking a target before it is stored."""

from collections.abc import Mapping
from typing import Any

from fewlabel.data.notes import warn
from fewlabel.data.spelling import name_key
from fewlabel.errors import FewlabelError, listing, require_level, suggestion
from fewlabel.modelling.targets import Goal
from fewlabel.review.promises import fewest_cases
from fewlabel.store.ledger import Ledger


def target_setting(pool: Ledger, recall: Any, precision: Any, accuracy: float | None, level: float) -> dict[str, Any]:
    """As the store keeps it. It is empty if nothing is asked."""
    require_level(level)
    goals = [] if accuracy is None else [Goal("accuracy", None, accuracy, level)]
    for measure, wanted in (("recall", recall), ("precision", precision)):
        if not isinstance(wanted, Mapping | None):
            raise FewlabelError(f'A {measure} is for a class, as in {measure}={{"spam": 0.95}}.')
        goals += [Goal(measure, _known(pool, name), value, level) for name, value in (wanted or {}).items()]
    if not goals:
        return {}
    if not pool.has_classes:
        raise FewlabelError("A target is for classes or tags, and these labels are numbers.")
    names = {goal.name for goal in goals}
    if len(goals) > 1 and not (pool.kind and pool.kind.several and None not in names and len(names) == len(goals)):
        raise FewlabelError("One threshold cannot keep two promises. Give one target, or for tags one for each tag.")
    for goal in goals:
        _require_within_reach(goal, int(pool.wanted.sum()))
    dropped = [goal for goal in Goal.all_of(pool, pool.tasks[0]) if goal.name not in names]
    if dropped and pool.kind and pool.kind.several:
        warn(f"This replaces the target of {listing(dropped)}. Targets for several tags must be given together.")
    stored = [[goal.measure, goal.name, goal.value] for goal in goals]
    return {"level": level, "goals": stored, "renames": len(pool.snapshot.renames)}


def _known(pool: Ledger, name: Any) -> Any:
    classes = {name_key(known): known for task in pool.all_tasks for known in pool.class_counts(task)}
    if name_key(name) not in classes and pool.has_classes:
        cure = suggestion(name, classes.values()) if classes else "Label one such item first, or list the classes."
        raise FewlabelError(f"There is no class {name!r}. {cure}")
    return classes.get(name_key(name), name)


def _require_within_reach(goal: Goal, items: int) -> None:
    if not isinstance(goal.value, int | float) or not 0 < goal.value < 1:
        raise FewlabelError(f"The {goal.measure} must lie between 0 and 1, as 0.95 does, and not be {goal.value!r}.")
    if fewest_cases(goal) > items:
        raise FewlabelError(
            f"Showing {goal} with {100 * goal.level:g}% confidence takes at least {fewest_cases(goal):,} labels, and "
            f"the pool has {items:,} items. Lower the target or the level."
        )
