"""Predictions from the ONNX files in this folder, which `fewlabel export --onnx` wrote.

It needs onnxruntime, with tokenizers for texts and Pillow for images.
"""

import io
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from fewlabel.portable import (
    MISSING,
    as_codes,
    as_rgb,
    cell_text,
    embedding_view,
    on_a_circle,
    one_hot,
    pool_windows,
    prompted,
    squared,
    standardised,
    term_numbers,
    text_key,
    token_windows,
    upright,
)

FORMAT = 2
DESCRIPTION = "predictor.json"
ROWS_AT_ONCE = 64


class Predictor:
    """An exported predictor.

    Args:
        folder: Where its files are. By default beside this one.
    """

    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        self.folder = Path(folder)
        self.about = json.loads((self.folder / DESCRIPTION).read_bytes())
        if self.about["format"] != FORMAT:
            raise ValueError(f"{folder} is half written, or of another release. Export it again.")
        self._session = cache(self._open)
        self._tasks = {text_key(cell_text(task["name"])): task for task in self.about["tasks"]}
        self._tasks |= {cell_text(task["name"]): task for task in self.about["tasks"]}
        if self.about["text"]:
            from tokenizers import Tokenizer

            self._tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))

    def predict(self, items: Sequence[Any]) -> list[dict[str, Any]]:
        """For each item its `label` and `confidence`, with `probabilities` by class, or for a number its `interval`.

        The label is None where a target leaves the item to people.

        Args:
            items: Each a dict by column. Where there is one column and no task, its value will do.
        """
        if isinstance(items, str | bytes | Mapping):
            raise ValueError("Give a list of items, even for one.")
        rows = [self._row(item) for item in items]
        by_task: dict[tuple[int, int], list[int]] = {}
        for position, row in enumerate(rows):
            task = self._task(row)
            by_task.setdefault((task["head"], task["number"]), []).append(position)
        answers: dict[int, dict[str, Any]] = {}
        for (head, number), positions in by_task.items():
            for start in range(0, len(positions), ROWS_AT_ONCE):
                part = positions[start : start + ROWS_AT_ONCE]
                made = self._answers(self.about["heads"][head], number, [rows[position] for position in part])
                answers.update(zip(part, made, strict=True))
        return [answers[position] for position in range(len(rows))]

    def _row(self, item: Any) -> Mapping[str, Any]:
        names = [*self.about["columns"], *filter(None, [self.about["task_column"]])]
        if not isinstance(item, Mapping):
            if len(names) > 1:
                raise ValueError(f"Give each item as a dict with {', '.join(names)}.")
            return {names[0]: item}
        if lacking := [name for name in names if name not in item]:
            raise ValueError(f"An item lacks {', '.join(lacking)}. A missing value is None.")
        return item

    def _task(self, row: Mapping[str, Any]) -> dict[str, Any]:
        name = row[self.about["task_column"]] if self.about["task_column"] else None
        task = self._tasks.get(cell_text(name)) or self._tasks.get(text_key(cell_text(name))) or self.about["any_task"]
        if task is None:
            raise ValueError(f"The task {name!r} has no labels, and shares none of the others'.")
        return task

    def _answers(self, head: dict[str, Any], task: int, rows: list[Mapping[str, Any]]) -> list[dict[str, Any]]:
        columns = {name: [row[name] for row in rows] for name in self.about["columns"]}
        encoded = {name: self._encoded(type, columns[name]) for name, type in self.about["columns"].items()}
        views = [_view(view, columns[view["column"]], encoded[view["column"]]) for view in head["views"]]
        given: dict[str, np.ndarray] = {
            "features": np.hstack(views, dtype=np.float32),
            "task": np.full(len(rows), task, np.int64),
        }
        made = self._run(head["file"], given)
        return [_answer(head, {name: values[n] for name, values in made.items()}) for n in range(len(rows))]

    def _encoded(self, type: str, cells: list[Any]) -> dict[str, np.ndarray]:
        """A pretrained model's outputs."""
        if type == "image":
            return self._each("image.onnx", "pixels", [_pixels(cell, self.about["image"]) for cell in cells])
        if type != "text":
            return {}
        windows = [self._windows(cell_text(cell)) for cell in cells]
        tokens = [np.array(window, np.int32) for of_text in windows for window in of_text]
        return pool_windows(self._each("text.onnx", "tokens", tokens), windows)

    def _each(self, file: str, name: str, inputs: list[np.ndarray]) -> dict[str, np.ndarray]:
        made = [self._run(file, {name: one[None]}) for one in inputs]
        return {output: np.concatenate([of_one[output] for of_one in made]) for output in made[0]}

    def _windows(self, text: str) -> list[list[int]]:
        how = self.about["text"]
        ids = self._tokenizer.encode(prompted(text, how["prompt"], how["lower_case"]), add_special_tokens=False).ids
        return token_windows(ids, how["opening"], how["closing"], how["prompt_length"], how["window"])

    def _run(self, file: str, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        session = self._session(file)
        return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))

    def _open(self, file: str) -> Any:
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # several sessions take turns
        return onnxruntime.InferenceSession(str(self.folder / file), options, providers=["CPUExecutionProvider"])


def _answer(head: dict[str, Any], made: dict[str, np.ndarray]) -> dict[str, Any]:
    confidence = {"confidence": made["confidence"].item()}
    if "interval" in made:
        return {"label": made["number"].item(), **confidence, "interval": made["interval"].tolist()}
    chosen = [name for name, is_chosen in zip(head["classes"], made["chosen"], strict=False) if is_chosen]
    probabilities = dict(zip(head["classes"], made["probabilities"].tolist(), strict=False))
    label = None if not made["answered"] else chosen if head["kind"] == "tags" else chosen[0]
    return {"label": label, **confidence, "probabilities": probabilities}


def _view(view: dict[str, Any], cells: list[Any], encoded: dict[str, np.ndarray]) -> np.ndarray:
    if "layer" in view:
        return encoded[view["layer"]]
    if "centre" in view:
        return embedding_view(encoded[view["type"]], view["centre"])
    if "words" in view:
        return term_numbers(map(cell_text, cells), view["words"])
    if "levels" in view:
        return one_hot(map(cell_text, cells), view["levels"])
    values = [_numbers(cell, view["type"], view["column"]) for cell in cells]
    if "period" in view:
        return on_a_circle(np.concatenate(values), view["period"])
    if "codes" in view:
        return as_codes(np.concatenate(values), view["codes"])
    if lengths := {len(row) for row in values} - {len(view["mean"])}:
        raise ValueError(f"{view['column']} has {min(lengths)} numbers, where {len(view['mean'])} are expected.")
    return standardised(np.array(values), view)


def _numbers(cell: Any, type: str, column: str) -> np.ndarray:
    """A number, a date in days, or a vector. NaN is missing."""
    try:
        if type == "vector":
            values = np.asarray(cell, np.float32).ravel()
        elif cell_text(cell).casefold() in MISSING:
            values = np.array([np.nan])
        elif type == "date":
            moment = datetime.fromisoformat(cell_text(cell))
            values = np.array([moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400])
        else:
            values = np.array([float(cell)])
        if not np.isinf(values).any():
            return values
    except (TypeError, ValueError):
        pass
    form = {"date": "a date like 2024-01-31", "number": "a number like 1234.5", "vector": "a list of numbers"}[type]
    raise ValueError(f"{column} must be {form}, not {cell!r}.")


def _pixels(source: Any, how: dict[str, Any]) -> np.ndarray:
    """From a path, a file's bytes, a Pillow image or 8-bit pixels."""
    from PIL import Image

    image = Image.fromarray(source) if isinstance(source, np.ndarray) else source
    if not isinstance(image, Image.Image):
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as file:
            image = upright(file, 2 * how["size"])
    return squared(as_rgb(image, how["levels"]), how["size"])
