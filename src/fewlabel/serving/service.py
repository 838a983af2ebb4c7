"""From the items of a request to their predictions."""

import base64
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from fewlabel.encoders.context import encoding
from fewlabel.errors import FewlabelError, listing
from fewlabel.models.devices import encoding_device
from fewlabel.models.predictions import Predictions
from fewlabel.models.predictor import Predictor
from fewlabel.shipping.examples import example_image, example_item

DATA_URL = re.compile(r"data:[\w/+.-]*;base64,")


class Service:
    """Answers one request at a time, and keeps nothing of it.

    Args:
        predictor: It is tried at once, so that a missing encoder is named now and the first request does not wait.
        device: Where a pretrained model runs, if its backend is torch.
    """

    def __init__(self, predictor: Predictor, device: str = "cpu") -> None:
        target = encoding_device(device)
        models = [
            replace(model, pipeline=replace(model.pipeline, encoding_device=target)) for model in predictor.models
        ]
        self.predictor, self._turn = Predictor(models, predictor.column), threading.Lock()
        self.columns: dict[str, str] = {**({predictor.column: "task"} if predictor.column else {}), **predictor.schema}
        self._knows_novelty = all(len(model.examples.features) for model in models)
        self.example = example_item(predictor, image=base64.b64encode(example_image()).decode())
        self.example_answer = self.answers([self.example])

    def answers(self, items: Sequence[Any], level: float = 0.9) -> list[dict[str, Any]]:
        """A plain prediction for each item.

        Args:
            items: As JSON has them.
            level: The probability with which a number falls in its interval.
        """
        if not items:
            return []
        table = pd.DataFrame([self._row(f"items[{n}]", item) for n, item in enumerate(items)], dtype=object)
        try:
            with self._turn, encoding(cached=False):
                return _plain(self.predictor.predictions(table, level=level, novelty=self._knows_novelty))
        except FewlabelError as error:
            raise FewlabelError(re.sub(r"^The DataFrame, row (\d+)", r"items[\1]", str(error))) from error

    def _row(self, place: str, item: Any) -> dict[str, Any]:
        if not isinstance(item, Mapping):
            if len(self.columns) > 1:
                raise FewlabelError(f"{place} must be an object with {listing(self.columns)}.")
            item = dict.fromkeys(self.columns, item)
        if lacking := [name for name in self.columns if name not in item]:
            raise FewlabelError(f"{place} lacks {listing(lacking)}. A missing value is null.")
        return {name: _cell(f"{place}: {name}", type, item[name]) for name, type in self.columns.items()}


def _cell(place: str, type: str, value: Any) -> Any:
    if type == "image":  # never a path, so that no request can have the server read its own files
        try:
            if content := base64.b64decode("".join(DATA_URL.sub("", value, 1).split()), validate=True):
                return content
        except (TypeError, ValueError):
            pass
        raise FewlabelError(f"{place} must be the content of an image file, in base64.")
    if isinstance(value, dict) or isinstance(value, list) != (type == "vector"):
        raise FewlabelError(f"{place} must be {'a list of numbers' if type == 'vector' else 'a single value'}.")
    if isinstance(value, str) and re.search(r"[\ud800-\udfff]", value):
        raise FewlabelError(f"{place} has half of a surrogate pair, which is no character.")
    if any(isinstance(number, int) and abs(number) > 1e300 for number in (value if type == "vector" else [value])):
        raise FewlabelError(f"{place} is too large a number.")
    return value


def _plain(made: Predictions) -> list[dict[str, Any]]:
    names = ("label", "confidence", "interval", "novelty", "unfamiliar")
    columns = {name: values.tolist() for name in names if (values := getattr(made, name)) is not None}
    if made.probabilities is not None:
        classes = list(map(str, made.classes))
        columns["probabilities"] = [dict(zip(classes, row, strict=True)) for row in made.probabilities.tolist()]
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
