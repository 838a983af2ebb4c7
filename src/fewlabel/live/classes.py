"""Changes to the classes as a whole. Each is checked, and gives the events for an open transaction."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from fewlabel.data.kinds import CLASSES, KINDS, Kind
from fewlabel.data.spelling import as_text, name_key
from fewlabel.errors import FewlabelError
from fewlabel.store.class_lists import EVERY_TASK, classes_of, with_renamed
from fewlabel.store.database import WHOLE_POOL, Event
from fewlabel.store.pool import Pool
from fewlabel.store.renames import Rename, standing, unmerged
from fewlabel.store.validation import checked_name


def tasks_renamed_with(pool: Pool, task: Any, name: str) -> list[Any]:
    """Those that share the class: by a list for every task, or by learning from each other without a list."""
    tasks, lists = list(dict.fromkeys([*pool.all_tasks, *pool.counts])), pool.setup.classes
    if name in lists.get(EVERY_TASK, {}):
        return tasks
    if pool.setup.separate or classes_of(lists, task):
        return [task]
    return [each for each in tasks if not classes_of(lists, each)]


def rename_events(pool: Pool, task: Any, old: str, new: str, who: str) -> list[Event]:
    """Give a class another name, or merge it into the class that has that name."""
    known, new, kind, lists = pool.class_counts(task), checked_name(new), pool.kind or CLASSES, pool.setup.classes
    if old not in known:
        raise FewlabelError(f"There is no class {old!r} any more.")
    if kind.names(kind.check(new)) != (new,):
        raise FewlabelError(f"{new!r} cannot be the name of one tag.")
    if not classes_of(lists, task):
        kind.check_unlisted(new)
    tasks = tasks_renamed_with(pool, task, old)
    others = (name for each in (task, *tasks) for name in pool.class_counts(each) if name != old)
    joined = next((name for name in others if name_key(name) == name_key(new)), None)
    keys = {EVERY_TASK, *map(name_key, tasks)} & lists.keys()
    listed = {key: [list(lists[key]).index(old), lists[key][old]] for key in sorted(keys) if old in lists[key]}
    is_for_all = EVERY_TASK in listed or not (lists or pool.setup.separate)
    rename = Rename(old, joined or new, None if is_for_all else tasks, joined is not None, listed)
    pool.setup = replace(pool.setup, classes=with_renamed(lists, tasks, old, rename.new))
    return _with_the_labels(pool, rename, who)


def last_merge(pool: Pool, task: Any) -> tuple[int, Rename] | None:
    """With its number, the merge that can be undone: the latest change, for as long as its old name is free."""
    for number, rename in list(standing(pool.snapshot.renames).items())[-1:]:
        tasks = pool.all_tasks if rename.tasks is None else rename.tasks
        if rename.is_merge and rename.covers(task) and not any(pool.spellings_of(t).knows(rename.old) for t in tasks):
            return number, rename
    return None


def unmerge_events(pool: Pool, task: Any, number: int, who: str) -> list[Event]:
    """The labels that were merged go back to their class. Those given since stay as they were given."""
    if (last := last_merge(pool, task)) is None or last[0] != number:
        raise FewlabelError("The classes have changed since that merge, so it cannot be undone.")
    merge = last[1]
    pool.setup = replace(pool.setup, classes=unmerged(pool.setup.classes, merge))
    return _with_the_labels(pool, Rename(merge.new, merge.old, merge.tasks, undoes=number), who)


def _with_the_labels(pool: Pool, rename: Rename, who: str) -> list[Event]:
    events = [Event(WHOLE_POOL, "class renamed", asdict(rename), who)]
    after = pool.supposing(events)
    for item, event in pool.snapshot.labels.items():
        if rename.covers(task := pool.task_of(item)):
            given = pool.snapshot.given[item]
            if (label := after.present(given.event.label, task, given.renames)) != event.label:
                events.append(Event(item, "renamed", label, who, rename.old))
    return events


def possible_kinds(pool: Pool) -> list[Kind]:
    """Those that the pool's labels could have with nothing lost."""
    if pool.setup.model or pool.setup.priors or pool.instances or (pool.data.kind and pool.data.labelled.any()):
        return [pool.kind] if pool.kind else []
    labels = {label for counts in pool.counts.values() for label in counts}
    return [
        kind
        for kind in KINDS.values()
        if kind == pool.kind
        or ((kind.has_classes or not pool.setup.classes) and all(_suits(pool, kind, y) for y in labels))
    ]


def _suits(pool: Pool, kind: Kind, label: Any) -> bool:
    """Whether the label reads the same in that kind, which "007" as a number would not."""
    with suppress(FewlabelError):
        if not pool.setup.classes:
            kind.check_unlisted(as_text(label))
        return not isinstance(label, tuple) and as_text(kind.cell(kind.check(label))) == as_text(label)
    return False
