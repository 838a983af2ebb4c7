"""The store's labels and their history, as tables and as a Dataset."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from fewlabel.data.kinds import CLASSES
from fewlabel.exchange.item_tables import heading, item_table
from fewlabel.store.database import Event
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

    votes = pool.votes(labels)

    def provenance(item: str) -> list[Any]:
        assert pool.kind is not None
        event, asked = _deciding(pool, item, labels[item], votes[item]), pool.snapshot.drawn.get(item)
        return [pool.kind.cell(labels[item]), event.who, event.at, event.detail, asked.detail if asked else ""]

    notes = {item: "\n".join(f"{e.who}: {e.label}" for e in own) for item, own in pool.snapshot.notes.items()}
    remarks = {"answers": everyones_answers(pool, labels), "notes": notes}
    more = {name: found for name, found in remarks.items() if labels.keys() & found.keys()}
    header += ["label", "labelled_by", LABELLED_AT, "source", "asked_because", *more]
    return header, [[*row, *provenance(row[0]), *(found.get(row[0], "") for found in more.values())] for row in shown]


def _deciding(pool: Pool, item: str, label: Any, answers: Mapping[str, Any]) -> Event:
    """The review's answer, or else the latest that agrees with the label. Its time is that of the very latest."""
    latest, agreeing = pool.snapshot.labels[item], [who for who, answer in answers.items() if answer == label]
    if pool.is_settled(item):
        return replace(pool.snapshot.settled[item].event, at=latest.at)
    return replace(pool.snapshot.votes[item][agreeing[-1]].event, at=latest.at) if agreeing else latest


def everyones_answers(pool: Pool, items: Iterable[str]) -> dict[str, str]:
    """As one cell, for those of these labelled items that several people have answered."""
    votes, kind = pool.votes(item for item in items if len(pool.snapshot.votes[item]) > 1), pool.kind or CLASSES
    return {i: "; ".join(f"{who or pool.name}: {kind.cell(y)}" for who, y in own.items()) for i, own in votes.items()}


def history_table(pool: Pool) -> Rows:
    """With a filter, only the events of the items that it keeps."""

    def cell(label: Any) -> Any:
        return pool.kind.cell(label) if pool.kind and isinstance(label, tuple) else label

    events = (event for event in pool.events() if pool.is_wanted(event.item) or not pool.layout.where)
    return ["at", "id", "action", "label", "who", "detail"], [
        [e.at, e.item, e.action, cell(e.label), e.who, e.detail] for e in events
    ]
