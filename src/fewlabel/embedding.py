"""A pretrained encoder's vectors, for use outside fewlabel."""

from typing import Any

import numpy as np

from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath
from fewlabel.models.devices import resolve_device


def embed(
    items: Any, *, encoder: StrPath | None = None, image_size: int | None = None, device: str = "cpu"
) -> np.ndarray:
    """[items, width] unit vectors, through the cache that projects use. An image's and a text's lie side by side.

    Args:
        items: Texts, images (Paths, bytes or pixel arrays), a Dataset, or whatever `read` takes.
        encoder: A Hugging Face model or folder. By default the one that a new project would use.
        image_size: The side that images are resized to. By default the encoder's own.
        device: "cpu", "cuda", "cuda:N" or "auto".
    """
    inputs, target = as_dataset(items, label="", id="").inputs, resolve_device(device)
    if not (modalities := [type for type in ("image", "text") if type in inputs.schema.values()]):
        raise FewlabelError("Only texts and images can be embedded, and these items have neither.")
    fitted = Encoder.fit(inputs, str(encoder) if encoder else None, image_size=image_size, device=target)
    outputs = fitted.embeddings(inputs, target)
    return np.hstack([outputs[type] for type in modalities]) / np.float32(len(modalities) ** 0.5)
