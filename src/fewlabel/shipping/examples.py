"""A made-up item that a predictor takes, for its examples. No user's item is copied into them."""

import io
from typing import Any

from fewlabel.models.predictor import Predictor

CELLS = {"text": "Some text", "date": "2024-01-31"}


def example_item(predictor: Predictor, image: Any) -> dict[str, Any]:
    """A cell for each column.

    Args:
        predictor: Any predictor.
        image: The cell for a column of images.
    """
    encoder = predictor.encoder
    item = {predictor.column: next(iter(predictor.models[0].tasks))} if predictor.column else {}
    for name, type in encoder.schema.items():
        known = encoder.descriptions.get(name, {})
        typical: list[Any] = [float(f"{mean:.3g}") for mean in known.get("mean", ())] or [
            *filter(None, known.get("levels", ())),
            "",
        ]
        item[name] = (CELLS | {"image": image}).get(type) or (typical if type == "vector" else typical[0])
    return item


def example_image() -> bytes:
    """A small PNG file."""
    from PIL import Image

    Image.new("RGB", (8, 8), "grey").save(content := io.BytesIO(), "png")
    return content.getvalue()
