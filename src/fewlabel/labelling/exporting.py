"""The store's labels and their history, as tables."""

from typing import Any

from fewlabel.labelling.batches import item_table
from fewlabel.labelling.project import Project
from fewlabel.labelling.store import open_store


def label_table(project: Project) -> tuple[list[str], list[list[Any]]]:
    """Every current label with its item, who gave it and when, and why it was asked for."""
    data, labels = project.with_departed(), project.labels()
    rows = [row for row, item in enumerate(data.ids) if item in labels]
    header, shown = item_table(data, rows, project.layout.task, None)
    if not project.layout.where:
        for item in sorted(labels.keys() - set(data.ids)):
            kept = project.kept[item]
            cells: dict[Any, Any] = {"id": item, project.layout.task: kept.task, **kept.inputs}
            shown.append([cells.get(name) for name in header])

    def provenance(item: str) -> list[Any]:
        event, asked = project.state.labels[item], project.state.asked.get(item)
        return [labels[item], event.who, event.at, event.detail, asked.detail if asked else ""]

    return [*header, "label", "labelled_by", "labelled_at", "source", "asked_because"], [
        [*row, *provenance(row[0])] for row in shown
    ]


def history_table(project: Project) -> tuple[list[str], list[list[Any]]]:
    with open_store(project.store) as store:
        events = store.events()
    return ["at", "id", "action", "label", "who", "detail"], [
        [event.at, event.item, event.action, event.label, event.who, event.detail] for event in events
    ]
