"""Predictions from the ONNX files in this folder, which `fewlabel export --onnx` wrote.

It needs onnxruntime, with tokenizers for texts and Pillow for images.
"""

import io
import json
import re
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

FORMAT = 1
DESCRIPTION = "predictor.json"
ROWS_AT_ONCE = 64
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}  # among numbers and dates
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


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
        self._tasks = {_name_key(task["name"]): task for task in self.about["tasks"]}
        self._tasks |= {_text(task["name"]): task for task in self.about["tasks"]}
        if self.about["text"]:
            from tokenizers import Tokenizer

            self._tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))

    def predict(self, items: Sequence[Any]) -> list[dict[str, Any]]:
        """For each item its `label` and `confidence`, with `probabilities` by class, or for a number its `interval`.

        Args:
            items: Each a dict by column. Where there is one column and no task, its value will do.
        """
        if isinstance(items, str | bytes | Mapping):
            raise ValueError("Give a list of items, even for one.")
        rows = [self._row(item) for item in items]
        by_task: dict[tuple[int, int | None], list[int]] = {}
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
        task = self._tasks.get(_text(name)) or self._tasks.get(_name_key(name)) or self.about["any_task"]
        if task is None:
            raise ValueError(f"The task {name!r} has no labels, and shares none of the others'.")
        return task

    def _answers(self, head: dict[str, Any], task: int | None, rows: list[Mapping[str, Any]]) -> list[dict[str, Any]]:
        features = np.array([self._features(head["views"], row) for row in rows], np.float32)
        given = {"features": features} | ({} if task is None else {"task": np.array([task], np.int64)})
        made = self._run(head["file"], given)
        return [_answer(head, {name: values[n] for name, values in made.items()}) for n in range(len(rows))]

    def _features(self, views: list[dict[str, Any]], row: Mapping[str, Any]) -> np.ndarray:
        """The item's views, side by side."""
        encoded = {name: self._encoded(type, row[name]) for name, type in self.about["columns"].items()}
        parts = []
        for view in views:
            name, type = view["column"], self.about["columns"][view["column"]]
            if "output" in view:
                parts.append(_pretrained(encoded[name][view["output"]], view))
            elif "words" in view:
                parts.append(_term_numbers(_text(row[name]), view))
            elif "levels" in view:
                parts.append(np.array(view["levels"], dtype=object) == _text(row[name]).casefold())
            elif "period" in view:
                angle = 2 * np.pi * (_numbers(row[name], type, name) - view["start"]) / view["period"]
                parts.append(np.nan_to_num([*np.cos(angle), *np.sin(angle)]))
            else:
                parts.append(_scaled(_numbers(row[name], type, name), view))
        return np.concatenate(parts)

    def _encoded(self, type: str, value: Any) -> dict[str, np.ndarray]:
        """A pretrained model's outputs."""
        if type == "image":
            made = self._run("image.onnx", {"pixels": _pixels(value, self.about["image"])[None]})
            return {name: rows[0] for name, rows in made.items()}
        if type != "text":
            return {}
        windows = self._windows(_text(value))
        each = [self._run("text.onnx", {"tokens": np.array([window], np.int32)}) for window in windows]
        lengths = [len(window) for window in windows]
        pooled = {name: np.average([made[name][0] for made in each], 0, lengths) for name in each[0]}
        return pooled | {"text": _unit(pooled["text"])}

    def _windows(self, text: str) -> list[list[int]]:
        how = self.about["text"]
        text = (how["prompt"] + text[: 20 * how["most_tokens"]]).strip().encode(errors="replace").decode()
        ids = self._tokenizer.encode(text.lower() if how["lower_case"] else text, add_special_tokens=False).ids
        opening, body = how["opening"] + ids[: how["prompt_length"]], ids[how["prompt_length"] :][: how["most_tokens"]]
        room = max(1, how["window"] - len(opening) - len(how["closing"]))
        return [opening + body[start : start + room] + how["closing"] for start in range(0, len(body) or 1, room)]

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
    return {"label": chosen if head["kind"] == "tags" else chosen[0], **confidence, "probabilities": probabilities}


def _text(cell: Any) -> str:
    cell = "" if cell is None or cell != cell else int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    return unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").rstrip("\0").strip()


def _name_key(name: Any) -> str:
    """What the spellings of one task's name share."""
    text = re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(_text(name).translate(FULL_WIDTH).split()))
    return text if len(text) == 1 else re.sub(r"(?<=\w\w)\.$", "", text.casefold())


def _numbers(cell: Any, type: str, column: str) -> np.ndarray:
    """A number, a date in days, or a vector. NaN is missing."""
    try:
        if type == "vector":
            values = np.asarray(cell, np.float32).ravel()
        elif _text(cell).casefold() in MISSING:
            values = np.array([np.nan])
        elif type == "date":
            moment = datetime.fromisoformat(_text(cell))
            values = np.array([moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400])
        else:
            values = np.array([float(cell)])
        if not np.isinf(values).any():
            return values
    except (TypeError, ValueError):
        pass
    form = {"date": "a date like 2024-01-31", "number": "a number like 1234.5", "vector": "a list of numbers"}[type]
    raise ValueError(f"{column} must be {form}, not {cell!r}.")


def _scaled(values: np.ndarray, view: dict[str, Any]) -> np.ndarray:
    if len(values) != len(view["mean"]):
        raise ValueError(f"{view['column']} has {len(values)} numbers, where {len(view['mean'])} are expected.")
    missing = np.isnan(values)
    scaled = (np.where(missing, view["mean"], values) - view["shift"]) / view["scale"]
    return np.concatenate([scaled, missing]) if view["flag_missing"] else scaled


def _pretrained(vector: np.ndarray, view: dict[str, Any]) -> np.ndarray:
    return (vector if view["centre"] is None else _unit(vector - view["centre"])) * view["length"]


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


def _term_numbers(text: str, view: dict[str, Any]) -> np.ndarray:
    """The hashes of the distinct words and word pairs, filled up with 0."""
    words = re.findall(view["words"], text.casefold())
    terms = list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))[: view["width"]]
    numbers = [zlib.crc32(term.encode(errors="replace")) % (view["hashes"] - 1) + 1 for term in terms]
    return np.array(numbers + [0] * (view["width"] - len(terms)))


def _pixels(source: Any, how: dict[str, Any]) -> np.ndarray:
    """From a path, a file's bytes, a Pillow image or 8-bit pixels: upright, over white, and resized whole."""
    from PIL import Image, ImageOps

    size, image = how["size"], Image.fromarray(source) if isinstance(source, np.ndarray) else source
    if not isinstance(image, Image.Image):
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as file:
            file.draft(None, (2 * size, 2 * size))
            image = ImageOps.exif_transpose(file)
    if image.mode.startswith(("I", "F")):  # over 8 bits
        values = np.nan_to_num(np.asarray(image, dtype=float))
        black, white = how["levels"] or (0, 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255)
        image = Image.fromarray(((values - black) / ((white - black) / 255)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC))
