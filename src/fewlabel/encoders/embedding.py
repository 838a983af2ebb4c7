"""A pretrained model's outputs for a column of items: through the cache, in parts, here or on workers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fewlabel.data.columns import Column
from fewlabel.encoders.cache import cached_outputs, key_of
from fewlabel.encoders.context import Map, current
from fewlabel.encoders.outputs import Outputs
from fewlabel.encoders.source import Source
from fewlabel.errors import FewlabelError
from fewlabel.progress import log, track

# The most items in a part, which is a few seconds' work: a worker's task, and what an interruption can lose.
PART_SIZE = {"text": 256, "image": 64}
PART_CHARACTERS, READ_CHARACTERS = 2**16, 2**13  # the most in a part, and about the most that are read of a text
MOST_DEATHS = 3  # of workers, with no part done between them


@dataclass(frozen=True)
class Embedder:
    """All that a model's outputs depend on, and where it runs. It is small, and is sent to workers."""

    source: Source
    modality: str
    image_size: int | None = None
    device: str = "cpu"

    @property
    def key(self) -> str:
        """A hash of all that the outputs depend on."""
        source = self.source
        return key_of(source.version, source.fingerprint, source.prompt, source.backend, self.modality, self.image_size)

    def embed(self, column: Column) -> Outputs:
        """The outputs for each text or image. What the cache lacks is encoded on `context.encoding`'s workers."""
        self.source.folder(self.modality)  # a model that has changed is named now, and not at the first new item
        if not current.get().cached:
            return self.encode(list(column.values))
        workers = current.get().workers
        return cached_outputs(self.key, column.digests, lambda rows: self._in_parts(column.values, rows, workers))

    def encode(self, items: Sequence) -> Outputs:
        """The outputs for each item, without the cache.

        Args:
            items: Texts or images.
        """
        return _backend(self)(items)

    def first_tokens(self, texts: Sequence[str], count: int) -> np.ndarray:
        """[N, L] token ids, for fine-tuning.

        Args:
            texts: The texts.
            count: The most tokens of each.
        """
        from fewlabel.encoders.tokens import padded

        return padded([windows[0] for windows in _windows(self.source)(texts, count)])

    def _in_parts(self, items: np.ndarray, rows: list[int], workers: Map) -> Iterator[tuple[list[int], Outputs]]:
        parts = self._parts(items, rows)
        workers = workers if len(parts) > 1 else map  # starting them would take longer than one part does
        finished = _surviving(workers, self._encode_part, {n: items[part] for n, part in enumerate(parts)})
        for _ in track(parts, f"Encoding {len(rows):,} items"):
            n, outputs = next(finished)
            yield parts[n], outputs
        next(finished, None)  # lets the workers go

    def _parts(self, items: np.ndarray, rows: list[int]) -> list[list[int]]:
        lengths = [min(len(items[row]), READ_CHARACTERS) if self.modality == "text" else 0 for row in rows]
        order = np.argsort(lengths, kind="stable")  # texts of like length share a batch
        weights = np.maximum(lengths, PART_CHARACTERS // PART_SIZE[self.modality])[order]
        numbers = (np.cumsum(weights) - weights) // PART_CHARACTERS
        return [part.tolist() for part in np.split(np.array(rows)[order], np.flatnonzero(np.diff(numbers)) + 1)]

    def _encode_part(self, part: tuple[int, np.ndarray]) -> tuple[int, Outputs]:
        return part[0], self.encode(list(part[1]))


def _surviving(workers: Map, function: Callable[[Any], Any], waiting: dict[int, Any]) -> Iterator[tuple[int, Outputs]]:
    """Dask replaces a worker that dies. A pool of processes breaks, so what is left goes to a new one."""
    deaths = 0
    while waiting:
        try:
            for n, outputs in workers(function, list(waiting.items())):
                del waiting[n]
                deaths = 0
                yield n, outputs
        except BrokenExecutor as error:
            if (deaths := deaths + 1) == MOST_DEATHS:
                raise FewlabelError(
                    "The workers keep dying, perhaps for lack of memory. Use fewer (jobs=, or --jobs)."
                ) from error
            log.info("A worker died. Encoding goes on.")


_windows = lru_cache(maxsize=2)(Source.windows)


@lru_cache(maxsize=2)
def _backend(embedder: Embedder) -> Callable[[Sequence], Outputs]:
    if embedder.source.backend == "onnx":
        from fewlabel.encoders.onnx_backend import OnnxBackend

        return OnnxBackend(embedder.source, embedder.modality, embedder.image_size, embedder.key)
    from fewlabel.encoders.torch_backend import TorchBackend

    return TorchBackend(embedder.source, embedder.modality, embedder.image_size, embedder.device)
