"""Writing the folder of an exported predictor."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel import portable
from fewlabel.data.dataset import Dataset
from fewlabel.data.notes import warn
from fewlabel.errors import FewlabelError
from fewlabel.features.items import NEW_TASK
from fewlabel.files import StrPath, write_atomically
from fewlabel.models.fitting import FittedModel
from fewlabel.models.heads.fitted import ViewHead
from fewlabel.models.loading import load
from fewlabel.models.predictor import Predictor
from fewlabel.shipping import standalone
from fewlabel.shipping.agreement import agreement
from fewlabel.shipping.examples import example_image, example_item
from fewlabel.shipping.features import model_files, view_recipes
from fewlabel.shipping.heads import head_graph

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

    >>> from fewlabel import ActiveTask
    >>> task = ActiveTask(Dataset([[0], [1], [8], [9]], ["low", "low", "high", "high"]))
    >>> export_onnx(task.predictor(), "levels", items=[[2], [7]]).agreement
    1.0

    Args:
        predictor: One with a default head, or the folder that it was saved to.
        folder: A new or empty one, or an earlier export.
        items: Those on which to compare the two, in any form that the predictor takes. A sample of 300 is used.
    """
    folder, predictor = Path(folder), predictor if isinstance(predictor, Predictor) else load(predictor)
    if not isinstance(predictor, Predictor):
        raise FewlabelError("That is no predictor. Save one with `export --predictor`, or Project.predictor.")
    earlier = _earlier_files(folder)
    data = None if items is None else _sample(predictor.read(items))
    files = _files(predictor)
    with tempfile.TemporaryDirectory() as trial:  # so that a failure changes nothing
        for name, content in files.items():
            Path(trial, name).write_bytes(content)
        agreed = None if data is None else agreement(predictor, Path(trial), data)
    if agreed is not None and agreed < LEAST_AGREEMENT:
        warn(
            f"The ONNX predictor differs from the full one on {1 - agreed:.0%} of the items. Test it before you use it."
        )
    # Until the last file is there, the folder says that it is ours, and does not load.
    write_atomically(
        folder / standalone.DESCRIPTION, json.dumps({"format": None, "files": [*earlier, *files]}).encode()
    )
    for name in earlier - files.keys():
        (folder / name).unlink()
    for name, content in files.items():
        write_atomically(folder / name, content)
    return Exported(folder, sum(map(len, files.values())) / 1e6, 0 if data is None else len(data), agreed)


def _earlier_files(folder: Path) -> set[str]:
    if folder.is_file():
        raise FewlabelError(f"{folder} is a file. Name a new or empty folder.")
    present = {path.name for path in folder.iterdir() if path.suffix != ".tmp"} if folder.is_dir() else set()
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
    models, encoder = predictor.models, predictor.encoder
    heads = [_head(model, f"head{number}.onnx") for number, model in enumerate(models)]
    if len({model.pipeline.encoder.image_size for model in models}) > 1:
        raise FewlabelError("The tasks resize their images differently. Give one size (image_size=, or --image-size).")
    files, about = model_files(encoder)
    files |= {head["file"]: head_graph(model) for head, model in zip(heads, models, strict=True)}
    tasks = [
        {"name": task, "head": n, "number": number} for n, m in enumerate(models) for task, number in m.tasks.items()
    ]
    others = [{"head": n, "number": NEW_TASK} for n, model in enumerate(models) if model.takes_new_tasks]
    if predictor.column is None:
        tasks, others = [], [{"head": 0, "number": next(iter(models[0].tasks.values()), NEW_TASK)}]
    about |= {"columns": predictor.schema, "task_column": predictor.column, "tasks": tasks, "heads": heads}
    about["any_task"] = next(iter(others), None)
    needed = ["onnxruntime>=1.20", *(PACKAGES[modality] for modality in encoder.sources)]
    files["requirements.txt"] = "".join(f"{package}\n" for package in needed).encode()
    files["predictor.py"] = _source().encode()
    files["example.py"] = _example(predictor).encode()
    files |= {IMAGE: example_image()} if "image" in encoder.sources else {}
    about = {"format": standalone.FORMAT, "files": [*files, standalone.DESCRIPTION], **about}
    return files | {standalone.DESCRIPTION: json.dumps(about).encode()}


def _source() -> str:
    """Of `standalone`, with `portable` in place of its import."""
    own, shared = (Path(str(module.__file__)).read_text("utf-8") for module in (standalone, portable))
    return re.sub(
        r"from fewlabel\.portable import \(.*?\)", lambda _: shared.split('"""', 2)[2], own, count=1, flags=re.S
    )


def _head(model: FittedModel, file: str) -> dict[str, Any]:
    pipeline = model.pipeline
    if pipeline.views is None or not isinstance(model.head, ViewHead):
        raise FewlabelError(
            "ONNX export takes a predictor with the default head and no trained model. "
            "Leave out the head and the model, or use `fewlabel serve`."
        )
    views = list(view_recipes(pipeline.encoder, pipeline.views.layout))
    return {"file": file, "kind": model.kind, "classes": model.classes, "views": views}


def _example(predictor: Predictor) -> str:
    item = repr(example_item(predictor, image=IMAGE)).replace(repr(IMAGE), f"predictor.folder / {IMAGE!r}")
    return EXAMPLE.format(item=item, more="probabilities" if predictor.kind.has_classes else "interval")
