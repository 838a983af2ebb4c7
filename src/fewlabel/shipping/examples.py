"""A made-up item that a predictor takes, for its examples. No user's item is copied into them."""

import io
from typing import Any

from fewlabel.models.predictor import Predictor
from fewlabel.models.task_predictors import TaskPredictors

CELLS = {"text": "Some text", "date": "2024-01-31"}


def example_item(predictor: Predictor, image: Any) -> dict[str, Any]:
    """A cell for each column.

    Args:
        predictor: Any predictor.
        image: The cell for a column of images.
    """
    encoder = predictor.pipeline.encoder
    item = {predictor.column: next(iter(predictor.by_task))} if isinstance(predictor, TaskPredictors) else {}
    for name, type in encoder.schema.items():
        known = encoder.descriptions.get(name, {})
        typical = known.get("levels") or [float(f"{mean:.3g}") for mean in known.get("mean", ())]
        item[name] = (CELLS | {"image": image}).get(type) or (typical if type == "vector" else typical[0])
    return item


def example_image() -> bytes:
    """A small PNG file."""
    from PIL import Image

    Image.new("RGB", (8, 8), "grey").save(content := io.BytesIO(), "png")
    return content.getvalue()
