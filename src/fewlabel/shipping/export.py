"""Writing the folder of an exported predictor."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.notes import warn
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath, write_atomically
from fewlabel.models.loading import load
from fewlabel.models.predictor import Predictor
from fewlabel.models.task_predictors import TaskPredictors
from fewlabel.shipping import standalone
from fewlabel.shipping.agreement import agreement
from fewlabel.shipping.examples import example_image, example_item
from fewlabel.shipping.features import model_files, view_recipes
from fewlabel.shipping.heads import TRANSLATIONS, head_graph

MOST_COMPARED = 300
LEAST_AGREEMENT = 0.98
PACKAGES = {"text": "tokenizers>=0.22.1,<1", "image": "pillow>=11"}
IMAGE = "example.png"
EXAMPLE = '''\
"""Run `pip install -r requirements.txt`, and then `python example.py`."""

from predictor import Predictor

predictor = Predictor()
items = [{item}]
for answer in predictor.predict(items):
    print(answer["label"], answer["confidence"], answer[{more!r}])
'''


@dataclass(frozen=True)
class Exported:
    """What `export_onnx` wrote."""

    folder: Path
    megabytes: float
    compared: int  # items
    agreement: float | None  # the share of them that get the full predictor's label

    def __str__(self) -> str:
        wrote = f"Wrote an ONNX predictor of {self.megabytes:,.2f} MB to {self.folder}; example.py shows its use."
        if self.agreement is None:
            return f"{wrote}\nTo compare it with the full predictor, give some items (items=, or --items)."
        return f"{wrote}\nIt agrees with the full predictor on {self.agreement:.1%} of {self.compared:,} items."


def export_onnx(predictor: Predictor | StrPath, folder: StrPath, items: Any = None) -> Exported:
    """Write a predictor that runs with onnxruntime alone, and with tokenizers for texts or Pillow for images.

    Args:
        predictor: One with a default head, or the folder that it was saved to.
        folder: A new or empty one, or an earlier export.
        items: Those on which to compare the two, in any form that the predictor takes. A sample of 300 is used.
    """
    folder, predictor = Path(folder), predictor if isinstance(predictor, Predictor) else load(predictor)
    if not isinstance(predictor, Predictor):
        raise FewlabelError("That is no predictor. Save one with `export --predictor`, or Project.predictor.")
    earlier = _earlier_files(folder)
    data = None if items is None else _sample(predictor._read(items))
    files = _files(predictor)
    with tempfile.TemporaryDirectory() as trial:  # so that a failure changes nothing
        for name, content in files.items():
            Path(trial, name).write_bytes(content)
        agreed = None if data is None else agreement(predictor, Path(trial), data)
    if agreed is not None and agreed < LEAST_AGREEMENT:
        warn(
            f"The ONNX predictor differs from the full one on {1 - agreed:.0%} of the items. Test it before you use it."
        )
    if earlier:  # a mixture of two exports must never load
        write_atomically(
            folder / standalone.DESCRIPTION, json.dumps({"format": None, "files": [*earlier, *files]}).encode()
        )
    for name, content in files.items():
        write_atomically(folder / name, content)
    for name in earlier - files.keys():
        (folder / name).unlink()
    return Exported(folder, sum(map(len, files.values())) / 1e6, 0 if data is None else len(data), agreed)


def _earlier_files(folder: Path) -> set[str]:
    if folder.is_file():
        raise FewlabelError(f"{folder} is a file. Name a new or empty folder.")
    present = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    try:
        return present & set(json.loads((folder / standalone.DESCRIPTION).read_bytes())["files"]) if present else set()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise FewlabelError(
            f"{folder} holds other files than an ONNX predictor. Name a new or empty folder."
        ) from error


def _sample(data: Dataset) -> Dataset:
    return data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:MOST_COMPARED]))


def _files(predictor: Predictor) -> dict[str, bytes]:
    """By name, with the description last."""
    column, by_task, others = None, dict[Any, Predictor](), predictor
    if isinstance(predictor, TaskPredictors):
        column, by_task, others = predictor.column, predictor.by_task, predictor.for_new_tasks  # type: ignore[assignment]
    families = {id(each._fitted): each for each in [*by_task.values(), others] if each is not None}
    heads = [_head(each, f"head{number}.onnx") for number, each in enumerate(families.values())]
    if len({(each.pipeline.encoder.image_size) for each in families.values()}) > 1:
        raise FewlabelError("The tasks resize their images differently. Give one size (image_size=, or --image-size).")
    encoder = predictor.pipeline.encoder
    files, about = model_files(encoder)
    files |= {
        head["file"]: head_graph(each, head["width"]) for head, each in zip(heads, families.values(), strict=True)
    }

    head_of = {family: number for number, family in enumerate(families)}

    def entry(of_task: Predictor) -> dict[str, Any]:
        return {"head": head_of[id(of_task._fitted)], "number": of_task.pipeline.task}

    about |= {
        "columns": encoder.schema,
        "task_column": column,
        "tasks": [{"name": task, **entry(each)} for task, each in by_task.items()],
        "any_task": others and entry(others),
        "heads": heads,
    }
    needed = ["onnxruntime>=1.20", *(PACKAGES[modality] for modality in encoder.sources)]
    files["requirements.txt"] = "".join(f"{package}\n" for package in needed).encode()
    files["predictor.py"] = Path(standalone.__file__).read_bytes()
    files["example.py"] = _example(predictor).encode()
    files |= {IMAGE: example_image()} if "image" in encoder.sources else {}
    about = {"format": standalone.FORMAT, "files": [*files, standalone.DESCRIPTION], **about}
    return files | {standalone.DESCRIPTION: json.dumps(about).encode()}


def _head(predictor: Predictor, file: str) -> dict[str, Any]:
    pipeline = predictor.pipeline
    if pipeline.views is None or type(predictor._fitted) not in TRANSLATIONS:
        raise FewlabelError(
            "ONNX export takes a predictor with the default head and no trained model, saved by this release. "
            "Leave out the head and the model, or use `fewlabel serve`."
        )
    layout = pipeline.views.layout
    about = {"file": file, "kind": predictor.kind, "classes": predictor.classes_.tolist()}
    return about | {"width": layout.views[-1].stop, "views": list(view_recipes(pipeline.encoder, layout))}


def _example(predictor: Predictor) -> str:
    item = repr(example_item(predictor, image=IMAGE)).replace(repr(IMAGE), f"predictor.folder / {IMAGE!r}")
    return EXAMPLE.format(item=item, more="probabilities" if predictor.kind.has_classes else "interval")
