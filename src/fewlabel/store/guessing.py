"""A pool's sources of guesses: columns of its file, and the answers that were bought from language models."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.doubts import abstentions
from fewlabel.data.kinds import TAGS
from fewlabel.data.spelling import as_text
from fewlabel.data.table import Table
from fewlabel.store.ledger import Ledger
from fewlabel.store.renames import present_name
from fewlabel.store.validation import SKIP


def guesses_of(pool: Ledger) -> dict[str, dict[str, Any]]:
    """By source and item. A guess of tags is a sorted tuple of names, as a label is."""
    columns = {name: _column(pool, name) for name in filter(None, pool.layout.guess)}
    return columns | {f"{model} (language model)": answers for model, answers in answers_of(pool).items()}


def answers_of(pool: Ledger) -> dict[str, dict[str, Any]]:
    """By language model and item, under the classes' present names. An answer stands for its item's copies too."""
    if not (stored := {key: given for key, given in pool.snapshot.guesses.items() if key[1] in pool.row_of}):
        return {}
    copies, by_copy = pool.data.copies(pool.kind).tolist(), dict[str, dict[int, Any]]()
    for (model, item), given in stored.items():
        names = given.event.label if isinstance(given.event.label, tuple) else [given.event.label]
        names = sorted({present_name(name, pool.task_of(item), pool.snapshot.renames, given.renames) for name in names})
        if pool.kind == TAGS or len(names) == 1:  # the kind may have changed since
            by_copy.setdefault(model, {})[copies[pool.row_of[item]]] = tuple(names) if pool.kind == TAGS else names[0]
    return {
        model: {item: answers[copy] for item, copy in zip(pool.data.ids, copies, strict=True) if copy in answers}
        for model, answers in by_copy.items()
    }


def _column(pool: Ledger, name: str) -> dict[str, Any]:
    table = Table(pd.DataFrame(pool.data.others, dtype=object), pool.name, Path(), pool.layout.styles)
    column = table.require(name)
    if pool.kind is not None and not pool.has_classes:
        numbers = pool.kind.parse(table, column)
        return {item: float(n) for item, n in zip(pool.data.ids, numbers, strict=True) if not np.isnan(n)}
    if pool.kind == TAGS:
        tags = TAGS.parse(table, column)
        return {item: guess for item, guess in zip(pool.data.ids, tags, strict=True) if guess not in (None, (SKIP,))}
    texts = list(map(as_text, pool.data.others[column]))
    classes = {name for task in pool.all_tasks for name in pool.class_counts(task)}
    empty = {"", SKIP, *abstentions(table, column, classes)}
    return {item: text for item, text in zip(pool.data.ids, texts, strict=True) if text not in empty}
