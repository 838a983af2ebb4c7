"""Choosing a model's backend: ONNX Runtime on a CPU, where the model converts and still gives its own vectors."""

from dataclasses import replace

import numpy as np

from fewlabel.encoders import samples
from fewlabel.encoders.cache import remembered
from fewlabel.encoders.embedding import Embedder
from fewlabel.encoders.source import Source
from fewlabel.progress import log

# A smaller model is quick as it is, and ONNX cannot hold a larger one in a file.
SMALLEST_BYTES, LARGEST_BYTES = 10**7, 3 * 10**9
LEAST_AGREEMENT = 0.95


def fastest(exact: Embedder) -> Source:
    """The source with the backend that suits it. The trial is made once on each machine.

    Args:
        exact: The model on torch, and where it is to run.
    """
    size = sum(file.stat().st_size for file in exact.source.folder(exact.modality).glob("model*.safetensors"))
    if exact.device != "cpu" or not SMALLEST_BYTES <= size <= LARGEST_BYTES:
        return exact.source
    fast = replace(exact, source=replace(exact.source, backend="onnx"))
    return fast.source if remembered(["converts", fast.key], lambda: _converts(exact, fast)) else exact.source


def _converts(exact: Embedder, fast: Embedder) -> bool:
    from fewlabel.encoders.architectures import can_write

    if not can_write(exact.source.folder(exact.modality), exact.modality):
        return False
    log.info("Preparing %s for this CPU, which is done once", exact.source.name)
    items = samples.TEXTS if exact.modality == "text" else samples.images()
    expected = exact.encode(items)
    try:
        found = fast.encode(items)
    except KeyError:  # a checkpoint with names of its own for the weights
        return False
    return all(agreement(expected[name], found[name]) >= LEAST_AGREEMENT for name in expected)


def agreement(expected: np.ndarray, found: np.ndarray) -> float:
    """The mean cosine of matching rows, about the expected rows' centre. Without that, all of e5's vectors agree.

    Args:
        expected: [N, D].
        found: [N, D].
    """
    expected, found = expected - expected.mean(0), found - expected.mean(0)
    lengths = np.linalg.norm(expected, axis=1) * np.linalg.norm(found, axis=1)
    return float(np.mean((expected * found).sum(1) / lengths.clip(min=1e-12)))
