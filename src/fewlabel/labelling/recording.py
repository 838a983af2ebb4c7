"""Taking a filled-in batch into the store."""

import warnings
from dataclasses import dataclass
from difflib import ndiff
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data import cells
from fewlabel.data.dataset import Kind, resolve_kind
from fewlabel.data.tables import read_table
from fewlabel.errors import DataWarning, FewlabelError, suggestion
from fewlabel.labelling.batches import SKIP, Batch
from fewlabel.labelling.project import Project
from fewlabel.labelling.store import Event


@dataclass(frozen=True)
class Recorded:
    labelled: int
    corrected: int
    unchanged: int
    skipped: int
    released: int  # left empty, and back in the pool
    new_classes: list[str]
    total: int


def record(project: Project, path: Path, who: str) -> Recorded:
    """Take in every answer of the file, or none if any is wrong."""
    batch = read_batch(project, path)
    project.kind = project.kind or _infer_kind(project, batch)
    answers = _answers(project, batch)
    with project.transaction() as events:
        before, pending, known = project.labels(), project.state.pending, project.spellings()
        for item, answer in answers.items():
            if answer == SKIP:
                events += [] if item in before or item in project.state.skipped else [Event(item, "skipped", who=who)]
            elif answer == "":
                events += [Event(item, "released", who=who)] if item in pending else []
            elif before.get(item) != answer:
                events.append(Event(item, "labelled", answer, who, path.name))
    told = [event for event in events if event.action == "labelled"]
    new = [e for e in told if project.kind == "classes" and not known[project.task_of(e.item)].knows(e.label)]
    _warn_of_typos(project, new)
    corrected = sum(event.item in before for event in told)
    return Recorded(
        labelled=len(told) - corrected,
        corrected=corrected,
        unchanged=sum(before.get(item) == answer for item, answer in answers.items()),
        skipped=sum(event.action == "skipped" for event in events),
        released=sum(event.action == "released" for event in events),
        new_classes=sorted({event.label for event in new}),
        total=len(project.state.labels),
    )


def read_batch(project: Project, path: Path) -> Batch:
    known = project.row_of.keys() | project.kept.keys()
    return Batch.read(path, known, project.layout.id, project.layout.label)


def _infer_kind(project: Project, batch: Batch) -> Kind | None:
    given = [answer for answer in batch.answers if answer not in ("", SKIP)]
    if project.setup.classes or not all(map(cells.is_plain_number, given)):
        return "classes"
    numbers = batch.numbers()
    return resolve_kind(None, numbers[~np.isnan(numbers)].tolist(), has_tasks=project.data.task is not None)


def _answers(project: Project, batch: Batch) -> dict[str, Any]:
    """For each item a label, SKIP, or "" if it was left empty."""
    spellings = project.spellings()
    numbers = batch.numbers() if project.kind == "number" else None
    answers: dict[str, Any] = {}
    for position, (item, text) in enumerate(zip(batch.items, batch.answers, strict=True)):
        answer: Any = text
        if text not in ("", SKIP):
            if numbers is not None:
                answer = SKIP if np.isnan(numbers[position]) else float(numbers[position])
            elif (names := spellings.get(project.task_of(item))) and (answer := names.match(text)) is None:
                hint = suggestion(text, names.listed)
                raise batch.table.fault(position, f"{text!r} is not in the class list. {hint} Nothing was recorded.")
        if answer != "" and answers.get(item, "") not in ("", answer):
            problem = f"item {item} is {answer!r} here but {answers[item]!r} above. Keep one. Nothing was recorded."
            raise batch.table.fault(position, problem)
        answers[item] = answer if answer != "" else answers.get(item, "")
    return answers


def _warn_of_typos(project: Project, new: list[Event]) -> None:
    labels = project.labels() if new else {}
    for task, label in dict.fromkeys((project.task_of(event.item), event.label) for event in new):
        others = {name for item, name in labels.items() if name != label and project.task_of(item) == task}
        if close := sorted(name for name in others if _one_slip_apart(label, name)):
            message = f"The new class {label!r} is close to {close[0]!r}. If it is a typo, mend it and record again."
            warnings.warn(message, DataWarning, stacklevel=3)


def _one_slip_apart(a: str, b: str) -> bool:
    if min(len(a), len(b)) < 4 or abs(len(a) - len(b)) > 1:
        return False
    changed = [line[2:] for line in ndiff(a, b) if line[0] in "+-"]
    return len(changed) <= 2 and not any(map(str.isdigit, changed))


def refuse_to_lose_labels(project: Project, out: Path, ours: str) -> None:
    """Stop before `out` is overwritten if it may hold labels that the store lacks.

    A file with the column `ours` was written by the same command, and holds none.
    """
    if not out.exists():
        return
    if out.samefile(project.pool) or (project.store.exists() and out.samefile(project.store)):
        raise FewlabelError(f"Writing {out} would overwrite the pool or its labels. Name another file with --out.")
    try:
        table = read_table(out, ["id", "label"])
    except FewlabelError:
        return
    if table.find("label") is None or (ours and table.find(ours)):
        return
    labels = project.labels()
    try:
        answers = _answers(project, read_batch(project, out))
        safe = all(answer in ("", SKIP, labels.get(item)) for item, answer in answers.items())
    except FewlabelError:
        safe = False
    if not safe:
        raise FewlabelError(
            f"{out} holds labels that are not recorded yet. Run `fewlabel record` on it first, "
            "or name another file with --out."
        )
