"""What every study works with: its scale, the sweep engine, and images."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from torch import nn

from fewlabel.data.dataset import Dataset, codes, rows_by_code
from fewlabel.data.public import public_data
from fewlabel.encoders.encoder import Encoder
from fewlabel.sweeps.engine import Sweep

T = TypeVar("T")
Form: TypeAlias = Literal["pixels", "embeddings"]
SCALES = ("quick", "cpu", "paper")


@dataclass(frozen=True)
class Images:
    """Plain arrays, which hash and travel to workers quickly."""

    x: np.ndarray  # uint8 pixels [N, H, W, 3], or vectors [N, D]
    y: np.ndarray
    source: np.ndarray

    def dataset(self) -> Dataset:
        return Dataset(self.x, self.y, self.source, kind="classes")


@dataclass(frozen=True)
class StudyConfig:
    scale: str
    data_dir: Path | None
    sweep: Sweep
    device: str = "cpu"
    seed: int = 0

    def pick(self, quick: T, cpu: T, paper: T) -> T:
        return (quick, cpu, paper)[SCALES.index(self.scale)]

    def seeds(self, cpu: int, paper: int) -> list[int]:
        return [1000 * self.seed + n for n in range(self.pick(2, cpu, paper))]

    def images(self, name: str, split: str, form: Form) -> Images:
        return _images(name, split, form, self.scale, self.data_dir, self.device)


def small_network(inputs: int) -> nn.Module:
    """Learned from scratch on embeddings, so that training has something to do and still takes seconds."""
    return nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64))


@lru_cache(maxsize=8)
def _images(name: str, split: str, form: Form, scale: str, data_dir: Path | None, device: str) -> Images:
    data = public_data(name, split, data_dir)
    if scale == "quick":
        data = _sample(data, classes=6, each=30)
    elif scale == "cpu" and form == "embeddings":  # encoding is slow, and 150 cover a class's share of the candidates
        data = _sample(data, classes=40, each=150)
    if form == "embeddings" and scale != "quick":
        x = Encoder.fit(data.inputs, image_size=84)(data.inputs, device).numpy()
    else:
        size = 16 if scale == "quick" else 32 if scale == "cpu" or name == "cifar100" else 84
        x = Encoder.fit(data.inputs, output="pixels", pretrained=False, image_size=size)(data.inputs).numpy()
        if form == "embeddings":  # a thumbnail stands in, so that no encoder is needed
            x = x[:, ::3, ::3].reshape(len(x), -1) / np.float32(128) - 1
    return Images(x, codes(data.y), data.task_codes())


def _sample(data: Dataset, classes: int, each: int) -> Dataset:
    """The first images of evenly spaced classes of each source, so that a mix shares them with its parts."""
    rows = []
    for source in data.rows_by_task().values():
        members = rows_by_code(codes(data.y[source]))
        chosen = np.unique(np.linspace(0, len(members) - 1, classes).round().astype(int))
        rows += [source[members[n][:each]] for n in chosen]
    return data.take(np.concatenate(rows))
