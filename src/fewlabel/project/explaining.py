"""Explanations for the items that a user names."""

from dataclasses import replace
from typing import Any

import pandas as pd

from fewlabel.errors import FewlabelError, listing
from fewlabel.exchange.predicting import other_items
from fewlabel.modelling.modeller import Modeller
from fewlabel.project.frames import source_ids
from fewlabel.review.explanations import Explanation, explanations
from fewlabel.store.pool import Pool


def explained(pool: Pool, modeller: Modeller, items: Any) -> list[Explanation]:
    """See `Project.explain`."""
    if not isinstance(items, pd.DataFrame):
        items = [items] if isinstance(items, str | int | dict) else list(items)
    if isinstance(items, pd.DataFrame) or any(isinstance(item, dict) for item in items):
        found = [each for data in other_items(pool, items) for each in explanations(modeller, data, False)]
    elif unknown := [item for item in map(str, items) if item not in pool.row_of]:
        raise FewlabelError(f"{pool.name} has no item with the id {listing(unknown)}. Give new items as a table.")
    else:
        found = explanations(modeller, pool.data.take([pool.row_of[str(i)] for i in items]), True) if items else []
        found = [replace(each, id=source_ids(pool, [each.id])[0]) for each in found]
    return [replace(e, examples=[replace(x, id=source_ids(pool, [x.id])[0]) for x in e.examples]) for e in found]
