"""A pool's sources of guesses: columns of its file, and the answers that were bought from language models."""

from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.spelling import as_text
from fewlabel.data.table import Table
from fewlabel.store.pool import Pool
from fewlabel.store.renames import present_name
from fewlabel.store.validation import SKIP


def guesses_of(pool: Pool) -> dict[str, dict[str, Any]]:
    """By source and item."""
    sources = {name: _column(pool, name) for name in filter(None, pool.layout.guess)}
    for model, answers in answers_of(pool).items():
        sources[f"{model} (language model)"] = {item: guess for item, guess in answers.items() if guess is not None}
    return sources


def answers_of(pool: Pool) -> dict[str, dict[str, Any]]:
    """By language model and item, under the classes' present names. None is an answer that was no class.

    An answer stands for its item's copies too.
    """
    if not (stored := {key: given for key, given in pool.snapshot.guesses.items() if key[1] in pool.row_of}):
        return {}
    copies, by_copy = pool.data.copies(pool.kind).tolist(), dict[str, dict[int, Any]]()
    for (model, item), given in stored.items():
        guess = given.event.label and present_name(
            given.event.label, pool.task_of(item), pool.snapshot.renames, given.renames
        )
        by_copy.setdefault(model, {})[copies[pool.row_of[item]]] = guess
    return {
        model: {item: answers[copy] for item, copy in zip(pool.data.ids, copies, strict=True) if copy in answers}
        for model, answers in by_copy.items()
    }


def _column(pool: Pool, name: str) -> dict[str, Any]:
    table = Table(pd.DataFrame(pool.data.others, dtype=object), pool.name, pool.store.parent, pool.layout.styles)
    column = table.require(name)
    if pool.kind is not None and not pool.has_classes:
        numbers = pool.kind.parse(table, column)
        return {item: float(n) for item, n in zip(pool.data.ids, numbers, strict=True) if not np.isnan(n)}
    texts = map(as_text, pool.data.others[column])
    return {item: text for item, text in zip(pool.data.ids, texts, strict=True) if text not in ("", SKIP)}
