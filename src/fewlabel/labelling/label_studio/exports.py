"""Label Studio's JSON, JSON-MIN and CSV exports, as a batch with a row for each annotation."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import pandas as pd

from fewlabel.data import cells
from fewlabel.data.grids import read_text
from fewlabel.data.tables import Table
from fewlabel.errors import FewlabelError, listing
from fewlabel.labelling.batches import SKIP, Annotation, Batch
from fewlabel.labelling.label_studio.tasks import ITEM, LABEL, NEW_CLASS
from fewlabel.labelling.project import Project

# The columns of a flat export that cannot be the answer.
NOT_ANSWERS = {
    *("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement", "history"),
    *(ITEM, "text", "image", "task", "choices", "classes"),
}
ANSWERS = {"choices": "choices", "number": "number", "textarea": "text"}  # by a result's type, where its value is


def is_export(table: Table) -> bool:
    """Its `id` is Label Studio's own, and must not be taken for an item's."""
    columns = set(map(_plain, table.frame))
    return "annotator" in columns and bool(columns & {"annotation_id", "lead_time"})


def _plain(column: str) -> str:
    return column.casefold().replace(" ", "_")


def read_json(path: Path) -> Table:
    """Either JSON format, as the flat one. Row numbers count the entries of the list."""
    try:
        entries = json.loads(read_text(path))
        rows = [(number, row) for number, entry in enumerate(entries, 1) for row in _flattened(entry)]
    except ValueError as error:
        raise FewlabelError(f"Cannot read {path} as JSON: {error}") from error
    except (TypeError, KeyError, AttributeError) as error:
        raise FewlabelError(f"{path} is not a Label Studio export. Export as JSON, JSON-MIN or CSV.") from error
    if not rows:
        raise FewlabelError(f"{path} holds no tasks. Export again once some are annotated.")
    frame = pd.DataFrame([row for _, row in rows], [number for number, _ in rows], dtype=object)
    return Table(frame, str(path), path.parent)


def _flattened(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not isinstance(entry.get("data"), dict):
        yield entry
        return
    # Predictions and drafts are nobody's answer.
    for annotation in entry.get("annotations") or entry.get("completions") or [{}]:
        author, given = annotation.get("completed_by"), annotation.get("result") or []
        values = {kind: [v for r in given if r["type"] == kind for v in _values(r["value"])] for kind in ANSWERS}
        is_skip = annotation.get("was_cancelled") or annotation.get("skipped")
        yield entry["data"] | {
            LABEL: SKIP if is_skip else values["choices"] + values["number"],
            NEW_CLASS: None if is_skip else values["textarea"],
            "annotator": author.get("email") or author.get("id") if isinstance(author, dict) else author,
            "updated_at": annotation.get("updated_at") or annotation.get("created_at"),
            "ground_truth": annotation.get("ground_truth"),
        }


def _values(cell: Any) -> list[Any]:
    """The answers in a cell, which holds one as it is, and others as JSON."""
    if isinstance(cell, str) and re.match(r'\[\s*[{"]|\{\s*"(choices|text|number)"', cell):
        try:
            cell = json.loads(cell)
        except ValueError:
            return [cell]
    if isinstance(cell, dict):
        return _values([cell[key] for key in ANSWERS.values() if key in cell])
    if isinstance(cell, list):
        return [value for part in cell for value in _values(part)]
    return [cell] if cells.as_text(cell) else []


def as_batch(project: Project, table: Table, known: Collection[str]) -> Batch:
    frame = table.frame.rename(columns=_plain)
    table = replace(table, frame=frame.loc[:, ~frame.columns.duplicated(keep="last")])

    def column(name: str | None) -> list[Any]:
        return table.frame[name].tolist() if name in table.frame else [None] * len(table.frame)

    answers, chosen = [], column(_answer_column(project, table))
    typed = column(NEW_CLASS if table.find(ITEM) else None)  # in another config, a text box is for remarks
    for position, pair in enumerate(zip(typed, chosen, strict=True)):
        # What was typed wins, since a prediction may have left its choice ticked.
        given = _values(pair[0]) or _values(pair[1])
        if len(given) > 1:
            raise table.fault(position, f"it has several labels ({listing(given)}), and an item takes one.")
        answers.append(given[0] if given else None)
    ids = column(ITEM) if table.find(ITEM) else _ids_by_content(project, table)
    annotations = []
    for *texts, is_truth in zip(ids, answers, *map(column, ("annotator", "updated_at", "ground_truth")), strict=True):
        item, answer, who, at = map(cells.as_text, texts)
        annotations.append(Annotation(who, at, is_truth is True, key=at and f"{item} {at} {answer}"))
    frame = pd.DataFrame({"id": ids, LABEL: answers}, table.frame.index, dtype=object)
    return Batch.of(replace(table, frame=frame), "id", LABEL, known, annotations)


def _answer_column(project: Project, table: Table) -> str | None:
    """A flat export names it after the config's control, and leaves it out if nothing was chosen."""
    if table.find(LABEL) or table.find(NEW_CLASS):
        return LABEL
    inputs = set(map(_plain, project.data.inputs.columns))
    others = [name for name in table.frame if re.sub(r"^image\d+$", "image", name) not in NOT_ANSWERS | inputs]
    if len(others) > 1:
        raise FewlabelError(f"Any of {listing(others)} in {table.name} could be the label. Export as JSON instead.")
    return others[0] if others else None


def _ids_by_content(project: Project, table: Table) -> list[str]:
    """For tasks that `select` did not write: the items with their images' paths, or with their texts."""
    name, column = next(iter(project.data.inputs.columns.items()))
    source = table.find(_plain(name)) or table.find(column.type)
    if source is None or column.type not in ("text", "image"):
        raise FewlabelError(f"{table.name} has no {ITEM} to tell the items by. Import the tasks that `select` wrote.")
    is_text, items = column.type == "text", dict[str, list[tuple[str, Any]]]()
    for item, value in zip(project.data.ids, column.values, strict=True):
        if is_text or isinstance(value, Path):
            items.setdefault(value if is_text else value.name, []).append((item, value))
    ids = []
    for position, cell in enumerate(cells.texts(table, source)):
        if is_text:  # copies within a task stand for each other
            matches = list({project.task_of(item): item for item, _ in reversed(items.get(cell, []))}.values())
        else:
            parts = _image_path(cell)
            matches = [item for item, path in items.get(parts[-1], []) if _end_alike(path.absolute().parts, parts)]
        if len(matches) != 1:
            raise table.fault(position, f"it has no {ITEM}, and {len(matches)} items have the {column.type} {cell!r}.")
        ids += matches
    return ids


def _image_path(reference: str) -> tuple[str, ...]:
    address = urlsplit(reference)
    if local := parse_qs(address.query.replace("+", "%2B")).get("d"):
        return tuple(local[0].split("/"))
    name = unquote(address.path).rpartition("/")[2]
    return (re.sub(r"^[0-9a-f]{8}-", "", name) if "/upload/" in address.path else name,)


def _end_alike(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    return all(x == y for x, y in zip(reversed(a), reversed(b), strict=False))
