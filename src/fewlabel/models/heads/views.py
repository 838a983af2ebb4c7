"""What the heads that read all of an item's views have in common."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewlabel.features.layout import RowLayout
from fewlabel.geometry import sampled_rows
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.base import Head
from fewlabel.models.process.regression import Regression
from fewlabel.models.process.scaling import Scaling
from fewlabel.policy.networks import Policy


@dataclass(frozen=True)
class PoolSample:
    rows: np.ndarray  # [L, W]
    scaling: Scaling


class ViewHead(Head):
    """Its features are whole rows of views."""

    def __init__(self, policy: Callable[[], Policy] | None, layout: RowLayout) -> None:
        super().__init__(policy)
        self.layout = layout

    def samples(self, pool: Tensor, mask: Tensor) -> list[PoolSample]:
        sampled = (
            x[rows[real[rows]]].cpu().numpy() for x, real, rows in zip(pool, mask, sampled_rows(mask), strict=True)
        )
        return [PoolSample(rows, Scaling.of(self.layout, rows)) for rows in sampled]


@dataclass(frozen=True)
class ViewPosterior:
    """What such a head is bound to: a regression for each pool."""

    regressions: list[Regression]

    def clusters_lead(self) -> Tensor:
        """[B], true where the policy's ranker should pick the items, and not the process."""
        return torch.zeros(len(self.regressions), dtype=torch.bool)


def each_pool(labelled: Examples) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows and labels of each pool, without padding."""
    parts = zip(labelled.x, labelled.y, labelled.mask, strict=True)
    return [(x[mask].cpu().numpy(), y[mask].cpu().numpy()) for x, y, mask in parts]
