"""About how much work it is to encode an item, known before any is encoded."""

import numpy as np

from fewlabel.data.columns import Column
from fewlabel.data.inputs import Inputs
from fewlabel.encoders.embedding import Embedder
from fewlabel.encoders.encoder import Encoder
from fewlabel.encoders.recipes import TextRecipe, settings
from fewlabel.portable import MOST_TOKENS

BYTES_A_TOKEN, FRAMING_TOKENS = 4, 4
PATCH_SIDE = 14
SMALL_DEPTH, SMALL_WIDTH = 12, 384
# Attention is in floats, and takes as long as all the rest in a window of so many tokens for each unit of width.
ATTENTION_DOUBLES_AT = 2.5
TORCH_ON_A_CPU, ON_A_GPU = 3, 0.05


def effort(encoder: Encoder, inputs: Inputs, device: str = "cpu") -> float:
    """The mean for these items. The unit is a token of a short text in a small model: about 0.2 ms of one core.

    Args:
        encoder: What reads them.
        inputs: The items.
        device: Where a pretrained model runs, if its backend is torch.
    """
    columns = [column for column in encoder.matched(inputs).values() if column.type in encoder.sources]
    return sum(_of_column(encoder.embedder(column.type, device), column) for column in columns)


def _of_column(embedder: Embedder, column: Column) -> float:
    folder = embedder.source.folder(embedder.modality)
    config = settings(folder / "config.json")
    config = config.get("text_config" if column.type == "text" else "vision_config", config)
    if embedder.image_size:
        tokens = window = np.square(embedder.image_size / PATCH_SIDE)
    else:
        lengths = np.array([len(text.encode(errors="replace")) for text in column.values])
        tokens = np.minimum(lengths / BYTES_A_TOKEN, MOST_TOKENS) + FRAMING_TOKENS
        window = np.minimum(tokens, TextRecipe.read(folder).window)
    depth, width = config.get("num_hidden_layers", SMALL_DEPTH), config.get("hidden_size", SMALL_WIDTH)
    size = depth / SMALL_DEPTH * (width / SMALL_WIDTH) ** 2
    backend = 1 if embedder.source.backend == "onnx" else TORCH_ON_A_CPU if embedder.device == "cpu" else ON_A_GPU
    return float(np.mean(tokens * (1 + window / (ATTENTION_DOUBLES_AT * width))) * size * backend)
