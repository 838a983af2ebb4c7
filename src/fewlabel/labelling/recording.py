"""Taking a filled-in batch into the store."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import ndiff
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data import cells
from fewlabel.data.dataset import Kind, resolve_kind
from fewlabel.data.tables import read_table
from fewlabel.errors import DataWarning, FewlabelError, listing, suggestion
from fewlabel.labelling.batches import SKIP, WRITTEN, Annotation, Batch
from fewlabel.labelling.label_studio import exports
from fewlabel.labelling.label_studio.tasks import is_tasks_file
from fewlabel.labelling.label_studio.votes import Disagreement, Verdict, settle
from fewlabel.labelling.project import Project
from fewlabel.labelling.store import Event
from fewlabel.limits import require_within


@dataclass(frozen=True)
class Recorded:
    labelled: int
    corrected: int
    unchanged: int
    skipped: int
    released: int  # left empty, and back in the pool
    new_classes: list[str]
    total: int
    disagreements: list[Disagreement]
    missing: int  # pending items that a Label Studio export says nothing of


def record(project: Project, path: Path, who: str) -> Recorded:
    """Take in every answer of the file, or none if any is wrong."""
    batch = read_batch(project, path)
    project.kind = project.kind or _infer_kind(project, batch)
    with project.transaction() as events:
        verdicts = _verdicts(project, batch)
        before, pending, known = project.labels(), project.state.in_batches, project.spellings()
        news = _unrecorded(project, verdicts, path)
        for item, verdict in news.items():
            event = Event(item, "labelled", verdict.answer, verdict.who or who, path.name, key=verdict.key)
            if verdict.answer == SKIP:
                is_settled = item in before or item in project.state.skipped
                events += [] if is_settled else [replace(event, action="skipped", label=None)]
            elif verdict.answer != "":
                events.append(event)
            elif item in pending:
                events.append(Event(item, "released", who=who))
        told = [event for event in events if event.action == "labelled"]
        new = [e for e in told if project.kind == "classes" and not known[project.task_of(e.item)].knows(e.label)]
        for task, count in Counter(task for task, _ in {(project.task_of(e.item), e.label) for e in new}).items():
            require_within(f"With {path}, a task", len(project.counts.get(task, ())) + count, "classes")
    _warn_of_typos(project, new)
    if stale := [
        item for item, v in verdicts.items() if item not in news and not v.key and v.answer != before.get(item)
    ]:
        message = f"Changed since {path.name} was recorded, and left so: {listing(stale)}."
        warnings.warn(f"{message} To go back, record the file under another name.", DataWarning, stacklevel=2)
    corrected = sum(event.item in before for event in told)
    return Recorded(
        labelled=len(told) - corrected,
        corrected=corrected,
        unchanged=len(verdicts) - len(news),
        skipped=sum(event.action == "skipped" for event in events),
        released=sum(event.action == "released" for event in events),
        new_classes=sorted({event.label for event in new}),
        total=len(project.state.labels),
        disagreements=[verdict.disagreement for verdict in news.values() if verdict.disagreement],
        missing=len(project.state.in_batches) if batch.annotations else 0,
    )


def read_batch(project: Project, path: Path) -> Batch:
    known, layout = project.row_of.keys() | project.kept.keys(), project.layout
    if is_tasks_file(path) and path.is_file():
        return exports.as_batch(project, exports.read_json(path), known)
    if exports.is_export(table := read_table(path, ["id", "label"])):
        return exports.as_batch(project, table, known)
    id_column = table.find("id") or table.require(layout.id or "id")
    column = table.find("label") or table.require(layout.label or "label")
    if table.find(WRITTEN):  # the model's guesses are not labels
        table = table.keep(cells.texts(table, column) != cells.texts(table, table.require(WRITTEN)))
    return Batch.of(table, id_column, column, known)


def _unrecorded(project: Project, verdicts: dict[str, Verdict], path: Path) -> dict[str, Verdict]:
    """An old batch, or an export that repeats earlier rounds, must not overrule what was corrected since."""
    labels, state = project.labels(), project.state
    return {
        item: verdict
        for item, verdict in verdicts.items()
        if verdict.answer != labels.get(item)
        and (verdict.key not in state.keys if verdict.key else verdict.answer != state.said.get((path.name, item)))
    }


def _infer_kind(project: Project, batch: Batch) -> Kind | None:
    given = [answer for answer in batch.answers if answer not in ("", SKIP)]
    if project.setup.classes or (given and not cells.are_numbers(given)):
        return "classes"
    numbers = batch.numbers()
    return resolve_kind(None, numbers[~np.isnan(numbers)].tolist(), has_tasks=project.data.task is not None)


def _verdicts(project: Project, batch: Batch) -> dict[str, Verdict]:
    if batch.annotations:
        annotations: dict[str, list[tuple[Any, Annotation]]] = {}
        for item, answer, annotation in zip(batch.items, _answers(project, batch), batch.annotations, strict=True):
            annotations.setdefault(item, []).append((answer, annotation))
        return {item: settle(item, of_item) for item, of_item in annotations.items()}
    answers: dict[str, Any] = {}
    for position, (item, answer) in enumerate(zip(batch.items, _answers(project, batch), strict=True)):
        if answer != "" and answers.get(item, "") not in ("", answer):
            problem = f"item {item} is {answer!r} here but {answers[item]!r} above. Keep one. Nothing was recorded."
            raise batch.table.fault(position, problem)
        answers[item] = answer if answer != "" else answers.get(item, "")
    return {item: Verdict(answer) for item, answer in answers.items()}


def _answers(project: Project, batch: Batch) -> Iterator[Any]:
    """For each row a label, SKIP, or "" if it was left empty."""
    spellings = project.spellings()
    numbers = batch.numbers() if project.kind == "number" else None
    for position, (item, text) in enumerate(zip(batch.items, batch.answers, strict=True)):
        answer: Any = text
        if text not in ("", SKIP):
            if numbers is not None:
                answer = SKIP if np.isnan(numbers[position]) else float(numbers[position])
            elif (names := spellings.get(project.task_of(item))) and (answer := names.match(text)) is None:
                if batch.annotations and batch.annotations[position].key in project.state.keys:
                    answer = text  # recorded before its class was renamed
                else:
                    hint = suggestion(text, names.listed)
                    raise batch.table.fault(
                        position, f"{text!r} is not in the class list. {hint} Nothing was recorded."
                    )
        yield answer


def _warn_of_typos(project: Project, new: list[Event]) -> None:
    for task, label in dict.fromkeys((project.task_of(event.item), event.label) for event in new):
        others = project.counts[task].keys() - {label}
        if close := sorted(name for name in others if _one_slip_apart(label.casefold(), name.casefold())):
            message = f"The new class {label!r} is close to {close[0]!r}. If it is a typo, mend it and record again."
            warnings.warn(message, DataWarning, stacklevel=3)


def _one_slip_apart(a: str, b: str) -> bool:
    if min(len(a), len(b)) < 4 or max(len(a), len(b)) > 100 or abs(len(a) - len(b)) > 1 or len({*a} ^ {*b}) > 2:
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
        table = exports.read_json(out) if is_tasks_file(out) else read_table(out, ["id", "label"])
    except FewlabelError:
        return
    column = table.find("label")
    if not (exports.is_export(table) or (column and any(cells.texts(table, column)))) or (ours and table.find(ours)):
        return
    try:
        news = _unrecorded(project, _verdicts(project, read_batch(project, out)), out)
        safe = all(verdict.answer in ("", SKIP) and not verdict.disagreement for verdict in news.values())
    except FewlabelError:
        safe = False
    if not safe:
        raise FewlabelError(
            f"{out} holds labels that are not recorded yet. Run `fewlabel record` on it first, "
            "or name another file with --out."
        )
