"""A batch as Label Studio's tasks, and the labelling config that shows them."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element, SubElement, indent, parse, tostring

from fewlabel.data.kinds import CLASSES, TAGS
from fewlabel.exchange.item_tables import IMAGES, image_file, shown
from fewlabel.files import write_atomically
from fewlabel.store.pool import Pool

if TYPE_CHECKING:
    from fewlabel.modelling.modeller import Suggestion

# The key that ties a task to its item, since Label Studio gives it a new id; and the names of the two controls.
ITEM, LABEL, NEW_CLASS = "row_id", "label", "new_class"
# A project shows the predictions of one version, so every round has the same.
MODEL_VERSION = "fewlabel"
# Label Studio reads $name in a config as a variable, and XML has no way to write most control characters.
UNFIT_FOR_A_CONFIG = re.compile(r"[$\x00-\x1f\ufffe\uffff]")


def is_tasks_file(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def config_path(tasks: Path) -> Path:
    return tasks.with_suffix(".xml")


def shows_images(tasks: Path) -> bool:
    return parse(config_path(tasks)).find("Image") is not None


def write_tasks(pool: Pool, items: Sequence[str], suggestions: "Mapping[str, Suggestion]", out: Path) -> None:
    """Write the tasks to `out`, with the config and a folder of any images beside it."""
    classes = {task: list(pool.class_counts(task)) for task in map(pool.task_of, items)}
    # One config serves a whole project. Classes that it cannot hold travel in each task's data.
    names = next(iter(classes.values()))
    is_static = len(pool.all_tasks) == 1 and not any(map(UNFIT_FOR_A_CONFIG.search, names))
    tasks: list[dict[str, Any]] = []
    for item in items:
        data = _data(pool, item, out.parent)
        if not is_static and pool.has_classes:
            data |= _choices(classes[pool.task_of(item)])
        tasks.append(
            {"data": data} | ({"predictions": [_prediction(pool, suggestions[item])]} if item in suggestions else {})
        )
    write_atomically(config_path(out), _config(pool, tasks[0]["data"], names if is_static else None))
    write_atomically(out, json.dumps(tasks, indent=1).encode())


def _data(pool: Pool, item: str, folder: Path) -> dict[str, Any]:
    row, columns = pool.row_of[item], pool.data.inputs.columns
    images = [image_file(column.values[row], folder) for column in columns.values() if column.type == "image"]
    values = {name: shown(column, row) for name, column in columns.items() if column.type not in ("image", "vector")}
    lines = [f"{name}: {'' if value is None else value}" for name, value in values.items()]
    data = {ITEM: item} | ({} if pool.task_of(item) is None else {"task": pool.task_of(item)})
    if values or not images:
        data["text"] = (
            next(iter(values.values()))
            if list(pool.data.inputs.schema.values()) == ["text"]
            else "\n".join(lines) or item
        )
    for number, image in enumerate(images, 1):
        data["image" if number == 1 else f"image{number}"] = f"/data/local-files/?d={IMAGES}/{image.name}"
    return data


def _choices(names: list[str]) -> dict[str, Any]:
    """Even here $name is a variable. What a variable holds is left as it is, so the names go through one."""
    return {"choices": [{"value": f"$classes[{place}]"} for place in range(len(names))], "classes": names}


def _prediction(pool: Pool, suggestion: "Suggestion") -> dict[str, Any]:
    type, value = (
        ("number", float(f"{suggestion.label:.6g}"))
        if suggestion.confidence is None
        else ("choices", list((pool.kind or CLASSES).names(suggestion.label)))
    )
    result = {"from_name": LABEL, "to_name": "item", "type": type, "value": {type: value}}
    score = {} if suggestion.confidence is None else {"score": round(suggestion.confidence, 4)}
    return {"model_version": MODEL_VERSION, **score, "result": [result]}


def _config(pool: Pool, data: dict[str, Any], classes: list[str] | None) -> bytes:
    view = Element("View")
    if "task" in data:
        SubElement(view, "Header", value="$task")
    for place, key in enumerate(key for key in data if key.startswith(("text", "image"))):
        SubElement(view, "Text" if key == "text" else "Image", name=key if place else "item", value=f"${key}")
    choice, most_typed = ("multiple", {}) if pool.kind == TAGS else ("single", {"maxSubmissions": "1"})
    if not pool.has_classes:
        SubElement(view, "Number", name=LABEL, toName="item", step="any")
    elif classes is None:
        SubElement(view, "Choices", name=LABEL, toName="item", choice=choice, value="$choices")
    elif classes:
        choices = SubElement(view, "Choices", name=LABEL, toName="item", choice=choice)
        for name in classes:
            SubElement(choices, "Choice", value=name)
    if pool.has_classes and not pool.setup.classes:
        prompt = (
            f"A new {'tag' if pool.kind == TAGS else 'class'}, then Enter" if pool.kind else "The label, then Enter"
        )
        SubElement(
            view, "TextArea", {"name": NEW_CLASS, "toName": "item", "placeholder": prompt, **most_typed}, rows="1"
        )
    indent(view)
    return tostring(view, encoding="unicode").encode() + b"\n"
