"""What the policy sees of each candidate, apart from coverage: scale-free numbers about doubt and its likely class."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.geometry import masked_mean, on_sphere
from fewlabel.learners.beliefs import ClassBeliefs
from fewlabel.learners.examples import pick
from fewlabel.policy.networks import Signals
from fewlabel.policy.pool_kernels import PoolKernels


@dataclass(frozen=True)
class LabelledRows:
    rows: Tensor  # [B, n], ending in at least one NO_ROW
    y: Tensor  # [B, n]
    counts: Tensor  # [B, ways]
    all_classes_named: bool


class CandidateFeatures:
    """Candidates are rows [B, N] with kernels [B, 2, N, L]. The first L of them are the pool's sample."""

    def __init__(
        self, pool: PoolKernels, rows: Tensor, kernels: Tensor, beliefs: ClassBeliefs, labelled: LabelledRows
    ) -> None:
        self.pool, self.graph, self.beliefs, self.labelled = pool, pool.graph, beliefs, labelled
        self.x, self.p = on_sphere(pick(pool.pool, rows)), beliefs.probabilities()
        self.narrow, self.density = kernels[:, 0], kernels.sum(3).clamp(min=1e-3)
        self.ways = beliefs.seen().sum(1, keepdim=True)
        self.items = self.graph.real.sum(1, keepdim=True).clamp(min=1)
        self.labels = labelled.counts.sum(1, keepdim=True)
        self.members = self._sampled(self.p) * self.graph.real[..., None]  # [B, L, ways]
        self.sizes = self.members.sum(1)  # [B, ways]
        self.doubt = torch.where(self.ways > 1, 1 - beliefs.margin(), 1)

    def features(self) -> Signals:
        """[B, N] or [B, 1] each."""
        return self._of_doubt() | self._of_neighbours() | self._of_nearest_label() | self._of_class() | self._of_task()

    def emphases(self) -> Tensor:
        """[B, L, EMPHASES], how much it matters that each sampled item is covered."""
        rarity = self._expected(self.items / self.ways.clamp(min=1) / (self.sizes + 3))
        ways = [torch.ones_like(self.doubt), self.doubt, self.doubt * rarity, (2 * self._misfit - 2).sigmoid()]
        return self._sampled(torch.stack(ways, 2)) * (self.graph.real / self.items)[..., None]

    def _of_doubt(self) -> Signals:
        return {
            "doubt": 2 * self.doubt,
            "log_doubt": (self.doubt + 1e-4).log() / 3,
            "relative_doubt": self._relative(self.doubt),
            "entropy": self.beliefs.entropy() * (self.ways > 1),
            "misfit": self._misfit,
            "fit": (self.p * self._to_centres).sum(-1).clamp(-3, 8) / 2 - 1,
        }

    def _of_neighbours(self) -> Signals:
        own = torch.cat([self.p, self._misfit[..., None], self.doubt[..., None]], 2)
        local = self.narrow @ self._sampled(own) / self.density[:, 0, :, None]
        surroundings = F.normalize(self.narrow @ self.pool.smooth, dim=-1)
        typicality = self.graph.standard((self.x * surroundings).sum(-1, keepdim=True))[..., 0]
        return {
            "local_doubt": 2 * local[..., -1],
            "local_misfit": local[..., -2],
            "neighbours_differ": 2 - 2 * (self.p * local[..., :-2]).sum(-1),
            "relative_density_narrow": self._relative(self.density[:, 0].log()),
            "relative_density_broad": self._relative(self.density[:, 1].log()),
            "log_density": self.density[:, 0].log() / 2,
            "relative_typicality": self._relative(typicality),
        }

    def _of_nearest_label(self) -> Signals:
        rows = self.labelled.rows
        cosines = (self.x @ on_sphere(pick(self.pool.pool, rows)).mT).masked_fill(rows[:, None] < 0, -2)
        cosine, nearest = cosines.max(2)
        closeness = self.graph.standard(cosine[..., None])[..., 0].clamp(-3, 6) * (self.labels > 0)
        agreement = self.p.gather(2, pick(self.labelled.y, nearest)[..., None])[..., 0]
        return {
            "nearest_label": closeness / 2,
            "relative_nearest_label": self._relative(closeness),
            "nearest_label_differs": 2 - 2 * agreement,
        }

    def _of_class(self) -> Signals:
        counts, sizes = self.labelled.counts + 1, self.sizes + 1
        label_share = counts * self.ways / (self.labels + self.ways).clamp(min=1)
        return {
            "class_scarcity": self._expected(2 / counts),
            "class_label_share": self._expected(label_share.clamp(min=1e-3).log()),
            "class_size_share": self._expected((sizes * self.ways.clamp(min=1) / self.items).log()),
            "class_items_per_label": self._expected((sizes / counts).log()) / 2 - 1,
        }

    def _of_task(self) -> Signals:
        named = self.labelled.all_classes_named
        return {
            "labels_per_class": (self.labels / self.ways.clamp(min=1)).log1p().clamp(max=4),
            "classes": self.ways.log1p() - 1.5,
            "items": self.items.log() / 2 - 2.5,
            "classes_named": torch.full_like(self.labels, float(named)),
            "classes_unseen": named * (~self.beliefs.seen()).sum(1, keepdim=True).log1p(),
            "singletons": 2 * (self.labelled.counts == 1).sum(1, keepdim=True) / self.labels.clamp(min=1),
            "mean_doubt": 3 * masked_mean(self._sampled(self.doubt), self.graph.real, 1),
            "clustering": self.graph.standard(self.graph.near)[:, 0].clamp(-2, 6) - 2,
        }

    @cached_property
    def _to_centres(self) -> Tensor:
        """[B, N, ways]"""
        return self.graph.standard(self.x @ F.normalize(self.members.mT @ self.graph.vectors, dim=-1).mT)

    @cached_property
    def _misfit(self) -> Tensor:
        """An item that fits its likely class worse than the other members do may be of a class not yet seen."""
        usual = (self.members * self._sampled(self._to_centres)).sum(1, keepdim=True) / (self.sizes[:, None] + 1e-3)
        return (self.p * (usual - self._to_centres)).sum(-1).clamp(-4, 4)

    def _sampled(self, values: Tensor) -> Tensor:
        return values[:, : self.graph.real.shape[1]]

    def _expected(self, of_class: Tensor) -> Tensor:
        return (self.p @ of_class[..., None])[..., 0]

    def _relative(self, values: Tensor) -> Tensor:
        """In standard deviations over the sample."""
        centred = values - masked_mean(self._sampled(values), self.graph.real, 1)
        deviation = masked_mean(self._sampled(centred).square(), self.graph.real, 1).sqrt()
        return (centred / (deviation + 0.02)).clamp(-4, 4)
