"""The store's labels and their history, as tables and as a Dataset."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from fewlabel.exchange.item_tables import heading, item_table
from fewlabel.store.pool import Pool

LABELLED_AT = "labelled_at"
Rows: TypeAlias = tuple[list[str], list[list[Any]]]  # a header, and the cells under it


def wanted_labels(pool: Pool, labels: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the items that the filter keeps. Without one, those of departed items too."""
    return {item: label for item, label in labels.items() if pool.is_wanted(item) or not pool.layout.where}


def label_table(pool: Pool, labels: Mapping[str, Any]) -> Rows:
    """Every current label with its item, who gave it and when, and why it was asked for."""
    data, labels = pool.with_departed(), wanted_labels(pool, labels)
    rows = [row for row, item in enumerate(data.ids) if item in labels]
    header, shown = item_table(data, rows, pool.layout.task, None)
    for item in sorted(labels.keys() - set(data.ids)):
        kept = pool.links.items[item]
        inputs = {heading(name, pool.layout.task): value for name, value in kept.inputs.items()}
        cells: dict[Any, Any] = {**inputs, "id": item, pool.layout.task: kept.task}
        shown.append([cells.get(name) for name in header])

    def provenance(item: str) -> list[Any]:
        assert pool.kind is not None
        event, asked = pool.snapshot.labels[item], pool.snapshot.drawn.get(item)
        return [pool.kind.cell(labels[item]), event.who, event.at, event.detail, asked.detail if asked else ""]

    def remarks(item: str) -> dict[str, str]:
        assert pool.kind is not None
        answers = "; ".join(
            f"{who or pool.name}: {pool.kind.cell(label)}" for who, label in votes.get(item, {}).items()
        )
        return {
            "answers": answers,
            "notes": "\n".join(f"{e.who}: {e.label}" for e in pool.snapshot.notes.get(item, ())),
        }

    votes = pool.votes(item for item in labels if len(pool.snapshot.votes[item]) > 1)
    more = [
        name for name, found in (("answers", votes), ("notes", pool.snapshot.notes)) if labels.keys() & found.keys()
    ]
    header += ["label", "labelled_by", LABELLED_AT, "source", "asked_because", *more]
    return header, [[*row, *provenance(row[0]), *map(remarks(row[0]).get, more)] for row in shown]


def history_table(pool: Pool) -> Rows:
    """With a filter, only the events of the items that it keeps."""

    def cell(label: Any) -> Any:
        return pool.kind.cell(label) if pool.kind and isinstance(label, tuple) else label

    events = (event for event in pool.events() if pool.is_wanted(event.item) or not pool.layout.where)
    return ["at", "id", "action", "label", "who", "detail"], [
        [e.at, e.item, e.action, cell(e.label), e.who, e.detail] for e in events
    ]
