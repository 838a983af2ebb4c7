"""A batch of episodes with their labels, as a learner takes it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.episodes import NO_ROW, Episodes
from fewlabel.learners.examples import Examples
from fewlabel.models.pipeline import Pipeline
from fewlabel.training.oracle import Oracle, renumber

IMAGES_AT_A_TIME = 32  # a fifth faster than 128, whose filter outputs leave the processor's cache


@dataclass(frozen=True)
class EpisodeBatch:
    """Episodes whose labels are paid for. The context comes first along the last axis, then the queries."""

    rows: np.ndarray  # [..., N], padded with NO_ROW
    labels: np.ndarray  # [..., N]
    context_size: int
    tasks: np.ndarray  # [...]

    @classmethod
    def of(cls, episodes: Episodes, oracle: Oracle) -> "EpisodeBatch":
        rows = episodes.rows
        labels = oracle(rows)
        if oracle.kind.has_classes:
            labels = renumber(labels, rows != NO_ROW)
        return cls(rows, labels, episodes.context.shape[1], episodes.tasks)

    @property
    def ways(self) -> int:
        return int(self.labels.max()) + 1 if self.labels.dtype.kind == "i" else 0

    def split(self, x: Tensor) -> tuple[Examples, Examples]:
        """The context and the queries, given the rows' inputs x [B, N, ...]."""
        mask = torch.as_tensor(self.rows != NO_ROW, device=x.device)
        return split(x, label_tensor(self.labels, x.device), mask, self.context_size, self.ways)


def label_tensor(labels: np.ndarray, device: torch.device) -> Tensor:
    """Class codes stay whole numbers, and measurements take the networks' precision."""
    return torch.as_tensor(labels, dtype=torch.float32 if labels.dtype.kind == "f" else torch.long, device=device)


def split(x: Tensor, y: Tensor, mask: Tensor, at: int, ways: int) -> tuple[Examples, Examples]:
    return Examples(x[:, :at], y[:, :at], mask[:, :at], ways), Examples(x[:, at:], y[:, at:], mask[:, at:], ways)


def gather_features(pipeline: Pipeline, encoded: Tensor, rows: np.ndarray) -> Tensor:
    """Features [B, N, ...] of these rows. An item that several episodes share is embedded once."""
    distinct, places = np.unique(rows, return_inverse=True)
    items = encoded[torch.from_numpy(distinct).to(encoded.device)]
    parts = items.split(IMAGES_AT_A_TIME) if items.ndim == 4 and pipeline.device.type == "cpu" else [items]
    features = torch.cat([pipeline.features_of(part) for part in parts])
    return features[torch.from_numpy(places.reshape(rows.shape)).to(features.device)]


def candidate_features(pipeline: Pipeline, encoded: Tensor, rows: np.ndarray) -> Tensor:
    """Features that only rank candidates, so images may take half precision where the processor has it."""
    halved = encoded.ndim == 4 and torch.cpu._is_avx512_bf16_supported()
    with torch.autocast("cpu", enabled=halved):
        features = gather_features(pipeline, encoded, rows)
    return features.float() if features.dtype == torch.bfloat16 else features
