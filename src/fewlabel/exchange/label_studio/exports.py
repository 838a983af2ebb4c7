"""Label Studio's JSON, JSON-MIN and CSV exports, as a batch with a row for each annotation."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import pandas as pd

from fewlabel.data import cells
from fewlabel.data.formats.text import read_text
from fewlabel.data.kinds import TAGS
from fewlabel.data.labels import FOR_SEVERAL
from fewlabel.data.spelling import NO_TAG, TAG_SEPARATOR
from fewlabel.data.tables import Table
from fewlabel.errors import FewlabelError, listing
from fewlabel.exchange.batches import Annotation, Batch
from fewlabel.exchange.item_tables import heading
from fewlabel.exchange.label_studio.tasks import ITEM, LABEL, NEW_CLASS
from fewlabel.store.pool import Pool
from fewlabel.store.validation import SKIP

# The columns of a flat export that cannot be the answer.
NOT_ANSWERS = {
    *("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement", "history"),
    *(ITEM, "text", "image", "task", "choices", "classes"),
}
ANSWERS = ("choices", "taxonomy", "number", "text")  # the keys of a result's value that can hold a label
CONTROL = "control:"  # starts the column of each of a JSON export's controls, apart from the task's data
IS_SKIP = "was_cancelled"


def is_export(table: Table) -> bool:
    """Its `id` is Label Studio's own, and must not be taken for an item's."""
    columns = set(map(_plain, table.frame))
    return "annotator" in columns and bool(columns & {"annotation_id", "lead_time"})


def has_results(table: Table) -> bool:
    """Whether someone has annotated a task of this JSON file."""
    return any(name.startswith(CONTROL) for name in table.frame)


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
        controls: dict[str, list[Any]] = {}
        for result in given:
            name = result.get("from_name") or (NEW_CLASS if result["type"] == "textarea" else LABEL)
            if result["type"] != "textarea" or name == NEW_CLASS:  # any other text box is for remarks
                controls.setdefault(CONTROL + name, []).append(result["value"])
        yield (
            entry["data"]
            | controls
            | {
                IS_SKIP: bool(annotation.get("was_cancelled") or annotation.get("skipped")),
                "annotator": author.get("email") or author.get("id") if isinstance(author, dict) else author,
                "updated_at": annotation.get("updated_at") or annotation.get("created_at"),
                "ground_truth": annotation.get("ground_truth"),
            }
        )


def _values(cell: Any) -> list[Any]:
    """The answers in a cell, which holds one as it is, and others as JSON. A taxonomy's is its path."""
    if isinstance(cell, str) and re.match(r'\[\s*[{"]|\{\s*"(choices|taxonomy|text|number)"', cell):
        try:
            cell = json.loads(cell)
        except ValueError:
            return [cell]
    if isinstance(cell, dict):
        paths = list(map(tuple, cell.get("taxonomy", ())))
        return paths or _values([cell[key] for key in ANSWERS if key in cell])
    if isinstance(cell, list):
        return [value for part in cell for value in _values(part)]
    return [cell] if cells.as_text(cell) else []


def as_batch(pool: Pool, table: Table) -> Batch:
    frame = table.frame.rename(columns=_plain)
    table = replace(table, frame=frame.loc[:, ~frame.columns.duplicated(keep="last")])

    def column(name: str | None) -> list[Any]:
        return table.frame[name].tolist() if name in table.frame else [None] * len(table.frame)

    typed = column(table.find(CONTROL + NEW_CLASS) or NEW_CLASS) if table.find(ITEM) else column(None)
    chosen, skips = column(_answer_column(pool, table)), [cell is True for cell in column(IS_SKIP)]
    if pool.kind == TAGS:
        answers = _tags(typed, chosen, [bool(cells.as_text(who)) for who in column("annotator")])
    else:
        answers = _single_answers(table, typed, chosen, skips)
    answers = [SKIP if is_skip else answer for answer, is_skip in zip(answers, skips, strict=True)]
    ids = column(ITEM) if table.find(ITEM) else _ids_by_content(pool, table)
    annotations = []
    for *texts, is_truth in zip(ids, answers, *map(column, ("annotator", "updated_at", "ground_truth")), strict=True):
        item, answer, who, at = map(cells.as_text, texts)
        annotations.append(Annotation(who, at, is_truth is True, key=at and f"{item} {at} {answer}"))
    shown = [_inputs_shown(pool, cells.as_text(text)) for text in column("text" if table.find(ITEM) else None)]
    rows = [inputs | {"id": item, LABEL: answer} for inputs, item, answer in zip(shown, ids, answers, strict=True)]
    frame = pd.DataFrame(rows, table.frame.index, dtype=object)
    return Batch.of(pool, replace(table, frame=frame), "id", LABEL, annotations)


def _single_answers(table: Table, typed: list[Any], chosen: list[Any], skips: list[bool]) -> list[Any]:
    answers = []
    for position, (text, choice, is_skip) in enumerate(zip(typed, chosen, skips, strict=True)):
        # What was typed wins, since a prediction may have left its choice ticked.
        if len(given := [] if is_skip else _values(text) or _values(choice)) > 1:
            raise table.fault(position, f"it has several labels ({listing(given)}). {FOR_SEVERAL}")
        answers.append(given[0] if given else None)
    return _with_paths_named(answers)


def _tags(typed: list[Any], chosen: list[Any], submitted: list[bool]) -> list[Any]:
    """An annotation that was submitted with nothing ticked says that no tag applies."""
    given = [[*_values(choice), *_values(text)] for text, choice in zip(typed, chosen, strict=True)]
    named = iter(_with_paths_named([value for values in given for value in values]))
    joined = [TAG_SEPARATOR.join(cells.as_text(next(named)) for _ in values) for values in given]
    # The closing separator says that a comma in a choice's name joins nothing.
    return [
        text + TAG_SEPARATOR if text else NO_TAG if is_in else None
        for text, is_in in zip(joined, submitted, strict=True)
    ]


def _inputs_shown(pool: Pool, text: str) -> dict[str, str]:
    """What a task's text says of its item: it is the one input, or has a line for each."""
    schema = pool.data.inputs.schema
    if list(schema.values()) == ["text"]:
        return {heading(name, pool.layout.task): text for name in schema}
    names = "|".join(map(re.escape, schema))
    parts = re.split(rf"(?:^|\n)({names}):(?: |$)", text, flags=re.MULTILINE)[1:]
    return {heading(name, pool.layout.task): value for name, value in zip(parts[::2], parts[1::2], strict=True)}


def _answer_column(pool: Pool, table: Table) -> str | None:
    """The column of the control that gives the label: ours, the only one, or the one with the pool's classes."""
    if IS_SKIP in table.frame:
        controls = {name.removeprefix(CONTROL): name for name in table.frame if name.startswith(CONTROL)}
    else:  # a flat export names a column after each control, and leaves it out if nothing was chosen
        data = NOT_ANSWERS | set(map(_plain, [*pool.data.inputs.columns, *pool.data.others]))
        controls = {name: name for name in table.frame if re.sub(r"^image\d+$", "image", name) not in data}
    if LABEL in controls or NEW_CLASS in controls:
        return controls.get(LABEL)
    answers = {name: [v for cell in table.frame[column] for v in _values(cell)] for name, column in controls.items()}
    if controls and not any(answers.values()):
        raise FewlabelError(f"{table.name} has no choice, taxonomy or number in {listing(controls)} to take as labels.")
    candidates, spellings = [name for name in controls if answers[name]], pool.spellings().values()
    if len(candidates) > 1:
        known = [
            n for n in candidates if any(s.knows(a) for a in set(_with_paths_named(answers[n])) for s in spellings)
        ]
        if len(known) != 1:
            raise FewlabelError(
                f"Any of {listing(candidates)} in {table.name} could be the label. "
                "Give the class list, to say which (classes=, or --classes)."
            )
        candidates = known
    return controls[candidates[0]] if candidates else None


def _with_paths_named(answers: list[Any]) -> list[Any]:
    """A taxonomy's class is named by its leaf, or by its whole path where two leaves share a name."""
    leaves = Counter(path[-1] for path in {answer for answer in answers if isinstance(answer, tuple)})
    return [(a[-1] if leaves[a[-1]] == 1 else " > ".join(a)) if isinstance(a, tuple) else a for a in answers]


def _ids_by_content(pool: Pool, table: Table) -> list[str]:
    """For tasks that `select` did not write: the items with their images' paths, or with their texts."""
    name, column = next(iter(pool.data.inputs.columns.items()))
    source = table.find(_plain(name)) or table.find(column.type)
    if source is None or column.type not in ("text", "image"):
        raise FewlabelError(f"{table.name} has no {ITEM} to tell the items by. Import the tasks that `select` wrote.")
    is_text, items = column.type == "text", dict[str, list[tuple[str, Any]]]()
    for item, value in zip(pool.data.ids, column.values, strict=True):
        if is_text or isinstance(value, Path):
            items.setdefault(value if is_text else _as_uploaded(value.name), []).append((item, value))
    ids = []
    for position, cell in enumerate(cells.texts(table, source)):
        if is_text:  # copies within a task stand for each other
            matches = list({pool.task_of(item): item for item, _ in reversed(items.get(cell, []))}.values())
        else:
            parts = _image_path(cell)
            named = items.get(_as_uploaded(parts[-1]), [])
            matches = [item for item, path in named if _end_alike(path.absolute().parts, parts)]
            matches = matches or [item for item, _ in named if len(parts) == 1]  # renamed on upload
        if len(matches) != 1:
            raise table.fault(position, f"it has no {ITEM}, and {len(matches)} items have the {column.type} {cell!r}.")
        ids += matches
    return ids


def _image_path(reference: str) -> tuple[str, ...]:
    """The folders and name of a local file, or the name alone of any other."""
    address = urlsplit(reference)
    query = parse_qs(address.query.replace("+", "%2B"))
    path = next(iter(query.get("d") or query.get("filepath") or ()), unquote(address.path))
    parts = tuple(filter(None, re.split(r"[/\\]", path))) or ("",)
    if "d" in query:
        return parts
    return (re.sub(r"^[0-9a-f]{8}-", "", parts[-1]) if "upload" in parts else parts[-1],)


def _as_uploaded(name: str) -> str:
    """Label Studio turns a file name's spaces into underscores, and drops its punctuation."""
    return re.sub(r"[^-\w.]", "", cells.as_text(name).replace(" ", "_"))


def _end_alike(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    return all(x == y for x, y in zip(reversed(a), reversed(b), strict=False))
