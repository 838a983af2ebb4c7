"""Carrying labels over to items that were edited in the pool's file. A person decides, since an edit can matter."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from fewlabel.errors import FewlabelError, listing
from fewlabel.exchange.item_tables import shown
from fewlabel.store.database import Event, Item, open_store
from fewlabel.store.items import Fields, could_be_an_edit, fields_of
from fewlabel.store.pool import Pool


@dataclass(frozen=True)
class Edit:
    """A labelled item that has left the pool, and the row that it seems to have become."""

    id: str
    new_id: str
    label: Any
    was: str
    now: str


def edits(pool: Pool) -> list[Edit]:
    """For each the row that has its id, unless ids have shifted; or else the row that most resembles it."""
    departed, labels, found = pool.departed(), pool.labels(), dict[str, Edit]()
    unseen = [item for item in pool.row_of if item not in pool.links.items]
    ids_hold = not pool.links.moved and not any(len(kept.ids) > 1 for kept in pool.links.items.values())
    for (item, kept), nearest in zip(departed.items(), _nearest(pool, departed.values(), unseen), strict=True):
        is_alike = nearest is not None and could_be_an_edit(fields_of(kept), pool.rows.fields(nearest))
        new = kept.ids[-1] if ids_hold and _has_its_id(pool, kept) else nearest if is_alike else None
        if new is not None and new not in found:
            found[new] = Edit(item, new, labels[item], *_differences(pool, kept, new))
    return list(found.values())


def carry_over(pool: Pool, ids: Collection[str] | None, who: str) -> list[Edit]:
    with pool.transaction() as events:
        chosen = [edit for edit in edits(pool) if ids is None or edit.id in ids]
        if unknown := set(ids or ()) - {edit.id for edit in chosen}:
            raise FewlabelError(f"These are not among the edited items: {listing(sorted(unknown))}.")
        for edit in chosen:
            pool.links = pool.links.carrying(edit.id, edit.new_id)
            events.append(Event(edit.new_id, "carried", who=who, detail=edit.id))
    with open_store(pool.store) as store:
        pool.load(store)  # their earlier events now belong to the new ids
    return chosen


def _has_its_id(pool: Pool, kept: Item) -> bool:
    return kept.ids[-1] in pool.row_of and kept.ids[-1] not in pool.links.items


def _nearest(pool: Pool, departed: Collection[Item], candidates: list[str]) -> list[str | None]:
    """By the rare words and values that they share."""
    if not departed or not candidates:
        return [None] * len(departed)
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer=_tokens)
    rows = vectorizer.fit_transform([pool.rows.all_fields[item] for item in candidates]).T.tocsr()
    return [candidates[(query @ rows).argmax()] for query in vectorizer.transform(list(map(fields_of, departed)))]


def _tokens(fields: Fields) -> list[str]:
    """Pairs of characters too, since a short text can have its typo in its only word."""
    texts = [value for value in fields.values() if isinstance(value, str)]
    words = [f"{name} {word}" for name, value in fields.items() for word in str(value).split() or [""]]
    return words + [text[n : n + 2] for text in texts for n in range(min(len(text), 100))]


def _differences(pool: Pool, kept: Item, new: str) -> tuple[str, str]:
    was, now = fields_of(kept), pool.rows.fields(new)
    changed = {n: c for n, c in pool.data.inputs.columns.items() if was.get(n.casefold()) != now[n.casefold()]}
    if not changed:
        return f"task: {kept.task}", f"task: {pool.task_of(new)}"
    before, after = [], []
    for name, column in changed.items():
        is_shown = column.type not in ("image", "vector")
        before.append(f"{name}: {kept.inputs.get(name) if is_shown else 'as labelled'}")
        after.append(f"{name}: {shown(column, pool.row_of[new]) if is_shown else 'changed'}")
    return "; ".join(before), "; ".join(after)
