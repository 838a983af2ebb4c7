"""Running a pretrained model with torch, on any device."""

from collections.abc import Sequence

import numpy as np
import torch

from fewlabel.data.images import square_pixels
from fewlabel.encoders.outputs import Outputs, gathered
from fewlabel.encoders.source import Source
from fewlabel.encoders.tokens import padded
from fewlabel.portable import pool_windows

# Items in one pass. A CPU gains nothing from more, and pads more.
CPU_BATCH = {"text": 32, "image": 16}
GPU_BATCH = {"text": 128, "image": 64}


class TorchBackend:
    """Texts or images to the model's outputs, in float32.

    Args:
        source: The model.
        modality: "text" or "image".
        image_size: The side to which images are resized.
        device: Where it runs.
    """

    def __init__(self, source: Source, modality: str, image_size: int | None, device: str) -> None:
        self.size, self.device = image_size, device
        self.batch_size = (CPU_BATCH if self.device == "cpu" else GPU_BATCH)[modality]
        self.windows = source.windows() if modality == "text" else None
        self.network = source.network(modality).to(self.device)

    def __call__(self, items: Sequence) -> Outputs:
        if self.windows is None:
            assert self.size is not None
            batches = self._batches(np.arange(len(items)))
            pixels = (np.stack([square_pixels(items[row], self.size) for row in rows]) for rows in batches)
            return gathered(batches, map(self._run, pixels))
        texts = self.windows(items)
        windows = [window for text in texts for window in text]
        batches = self._batches(np.argsort([len(window) for window in windows], kind="stable"))
        tokens = (padded([windows[row] for row in rows]) for rows in batches)
        return pool_windows(gathered(batches, map(self._run, tokens)), texts)

    def _batches(self, rows: np.ndarray) -> list[np.ndarray]:
        return [rows[start : start + self.batch_size] for start in range(0, len(rows), self.batch_size)]

    @torch.no_grad()
    def _run(self, batch: np.ndarray) -> Outputs:
        x = torch.from_numpy(batch).to(self.device)
        outputs = self.network.outputs(x.movedim(-1, -3) / 255 if x.dtype == torch.uint8 else x)
        return {name: output.cpu().numpy() for name, output in outputs.items()}
