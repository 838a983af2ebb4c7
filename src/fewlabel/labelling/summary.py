"""What the store holds: progress for each task, the labels, and their history."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from fewlabel.labelling.batches import item_table
from fewlabel.labelling.class_lists import classes_of
from fewlabel.labelling.project import Project
from fewlabel.labelling.store import open_store


@dataclass(frozen=True)
class TaskStatus:
    task: Any
    items: int
    labelled: int
    pending: int
    skipped: int
    classes: dict[str, int]  # labels of each
    advice: str


def status(project: Project) -> list[TaskStatus]:
    labels: dict[Any, list[Any]] = {task: [] for task in project.tasks}
    for item, label in project.labels().items():
        if item in project.row_of or not project.layout.where:
            labels.get(project.task_of(item), []).append(label)
    waiting, rows = project.state.pending, []
    for task, members in project.data.rows_by_task().items():
        items = set(project.data.ids[members])
        pending, skipped = len(items & waiting), len(items & project.state.skipped)
        counts = dict.fromkeys(classes_of(project.setup.classes, task) or [], 0)
        counts |= {} if project.kind == "number" else dict(Counter(labels[task]).most_common())
        left = len(items - project.state.labels.keys() - project.state.skipped)
        advice = _advice(len(labels[task]), left, pending, counts)
        rows.append(TaskStatus(task, len(items), len(labels[task]), pending, skipped, counts, advice))
    return rows


def _advice(labelled: int, left: int, pending: int, counts: dict[str, int]) -> str:
    if not left:
        return "Nothing is left to label."
    if pending:
        return "Record the open batch."
    if not labelled:
        return "Select a first batch."
    if unseen := sum(count == 0 for count in counts.values()):
        return f"Keep going: {unseen} of the listed classes have no label."
    # Good and Turing: the share of labels that are alone in their class is the chance that the next is new.
    if alone := sum(count == 1 for count in counts.values()):
        return f"Keep going: {alone} of the classes rest on one label."
    return "Keep going: only one class is known." if len(counts) == 1 else "Ready to predict."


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
