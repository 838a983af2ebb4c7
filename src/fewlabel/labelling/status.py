"""How far each of a project's tasks has come."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from fewlabel.labelling.class_lists import classes_of
from fewlabel.labelling.modelling import Tasks
from fewlabel.labelling.project import Project
from fewlabel.selection.review import Review


@dataclass(frozen=True)
class TaskStatus:
    task: Any
    items: int
    labelled: int
    pending: int
    skipped: int
    classes: dict[str, int]  # labels of each
    review: Review


def status(project: Project, device: str = "cpu") -> list[TaskStatus]:
    state, waiting, rows = project.state, project.state.pending, []
    # With no labels there is nothing to review, and no need to wait for an encoder.
    tasks = Tasks(project, device).catch_up().by_name if state.labels else {}
    for name, members in project.data.rows_by_task().items():
        items, labels = set(project.data.ids[members]), tasks[name].labels if tasks else {}
        counts = dict.fromkeys(classes_of(project.setup.classes, name), 0)
        counts |= {} if project.kind == "number" else dict(Counter(labels.values()).most_common())
        pending = len(items & waiting)
        review = tasks[name].review() if labels else Review("Record the open batch." if pending else "Select a batch.")
        if not items - labels.keys() - state.skipped:
            review = replace(review, advice="Nothing is left to label.")
        rows.append(TaskStatus(name, len(items), len(labels), pending, len(items & state.skipped), counts, review))
    return rows
