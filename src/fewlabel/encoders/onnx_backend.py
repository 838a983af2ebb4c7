"""Running a pretrained model on a CPU with ONNX Runtime, from a graph that is written once and kept."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from fewlabel.data.images import square_pixels
from fewlabel.encoders.cache import kept_file
from fewlabel.encoders.outputs import Outputs, gathered
from fewlabel.encoders.source import Source
from fewlabel.encoders.tokens import Windows, load_tokenizer
from fewlabel.portable import pool_windows

# Tokens in one pass. The states of more would not stay in the CPU's cache.
BATCH_TOKENS = 384
GRAPH_VERSION = 2  # raised when the kept graphs must be written again


class OnnxBackend:
    """Texts or images to the model's outputs, with 8-bit weights.

    Each thread takes whole batches, which scales better than sharing out one product, and changes no number.

    Args:
        source: The model.
        modality: "text" or "image".
        image_size: The side to which images are resized.
        key: The name under which its graph and tokenizer are kept.
    """

    def __init__(self, source: Source, modality: str, image_size: int | None, key: str) -> None:
        folder, self.size = source.folder(modality), image_size
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        graph = kept_file(f"{key}.v{GRAPH_VERSION}.onnx", lambda: _graph(folder, image_size))
        # The fused bias and GELU is slower than the two apart.
        self.session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=["BiasGeluFusion"]
        )
        self.names = [output.name for output in self.session.get_outputs()]
        if modality == "text":
            tokenizer = kept_file(f"{key}.tokenizer", lambda: load_tokenizer(folder).to_str().encode())
            self.windows = Windows(Tokenizer.from_buffer(tokenizer), folder, source.prompt)

    def __call__(self, items: Sequence) -> Outputs:
        if (size := self.size) is not None:
            batches = list(np.arange(len(items))[:, None])
            return self._run(batches, lambda rows: {"pixels": square_pixels(items[rows[0]], size)[None]})
        texts = self.windows(items)
        windows = [window for text in texts for window in text]
        batches = _of_equal_length(np.array([len(window) for window in windows]))
        outputs = self._run(batches, lambda rows: {"tokens": np.array([windows[row] for row in rows], np.int32)})
        return pool_windows(outputs, texts)

    def _run(self, batches: list[np.ndarray], inputs: Callable[[np.ndarray], dict[str, Any]]) -> Outputs:
        def run(rows: np.ndarray) -> Outputs:
            return dict(zip(self.names, self.session.run(None, inputs(rows)), strict=True))

        with ThreadPoolExecutor(_threads()) as threads:
            return gathered(batches, threads.map(run, batches))


def _threads() -> int:
    """As many as torch has. A worker is told its share by joblib or Dask, and need not load torch to ask."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(share), 1) if share.isdecimal() else os.cpu_count() or 1


def _of_equal_length(lengths: np.ndarray) -> list[np.ndarray]:
    """Batches that need no padding, and so no mask."""
    batches = []
    for length in np.unique(lengths):
        rows, count = np.flatnonzero(lengths == length), max(1, BATCH_TOKENS // length)
        batches += [rows[start : start + count] for start in range(0, len(rows), count)]
    return batches


def _graph(folder: Path, image_size: int | None) -> bytes:
    from fewlabel.encoders.architectures import write_model
    from fewlabel.encoders.graph import Graph

    graph = Graph()
    for name, value in write_model(graph, folder, image_size).items():
        graph.output(name, value)
    return graph.serialized()
