"""Which of a pool's tasks can learn from each other, by the classes that they use."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from fewlabel.data.dataset import codes, rows_by_code


def families(listed: Mapping[Any, frozenset[Any]], used: Mapping[Any, frozenset[Any]]) -> list[tuple[Any, ...]]:
    """Groups of tasks. Those with a class list go with others that have the same, and the rest by their labels.

    `listed` has every task, and `used` the classes of those with labels. Numbers have no classes, and make one family.

    >>> used = {"a": {"spam", "ham"}, "b": {"spam"}, "c": {"cat", "dog"}}
    >>> families(dict.fromkeys("abcd", frozenset()), {task: frozenset(names) for task, names in used.items()})
    [('a', 'b', 'd'), ('c',)]
    """
    free = {task: names for task, names in used.items() if names and not listed[task]}
    family_of = _linked(Counter(free.values()))
    sizes = Counter(family_of[names] for names in free.values())
    # A task without labels is taken to be like most of the others, if most of them are alike.
    usual = next((family for family, size in sizes.items() if 2 * size > len(free)), None)
    keys = [
        ("listed", names) if names else family_of[free[task]] if task in free else usual
        for task, names in listed.items()
    ]
    tasks = list(listed)
    return [tuple(tasks[n] for n in members) for members in rows_by_code(codes(keys))]


def _linked(class_sets: Counter[frozenset[Any]]) -> dict[frozenset[Any], int]:
    """A family for each set of classes. Sets are linked when over half of the smaller one is in the other."""
    groups: list[tuple[set[Any], list[frozenset[Any]]]] = []  # all of a family's classes, and its sets
    for names in sorted(class_sets, key=lambda names: (-len(names), sorted(map(str, names)))):
        group = max(groups, key=lambda group: len(names & group[0]), default=None)
        if group is None or not _belongs(names, group[0], class_sets):
            groups.append(group := (set(), []))
        group[0].update(names)
        group[1].append(names)
    # Tasks that have met one class each, such as yes or no, say nothing against sharing, if their classes recur.
    lone = [n for n, (classes, sets) in enumerate(groups) if len(classes) == 1 and class_sets[sets[0]] > 1]
    return {names: lone[0] if n in lone else n for n, (_, sets) in enumerate(groups) for names in sets}


def _belongs(names: frozenset[Any], family: set[Any], class_sets: Counter[frozenset[Any]]) -> bool:
    """Half is enough for a set whose other classes are not one task's alone."""
    shared = 2 * len(names & family)
    recurs = (sum(count for other, count in class_sets.items() if name in other) > 1 for name in names - family)
    return shared > len(names) or (shared == len(names) and all(recurs))
