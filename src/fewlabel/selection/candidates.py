"""What the policy sees of each candidate: scale-free numbers about coverage, doubt and its likely class."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.learners.examples import pick
from fewlabel.models.sample import NEIGHBOURS, Sample, masked_mean, on_sphere
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import best, drawn, marked, rows_of, within

# Beyond the sample, each request looks at this many items of a large pool, and adds the most doubtful.
SCANNED, SHORTLISTED = 4096, 512
MOST_LABELS = 2048  # that candidates are compared with


@dataclass(frozen=True)
class Terrain:
    """The pool's geometry on graph-smoothed vectors, under a narrow and a broad kernel. It needs no labels."""

    pool: Tensor  # [B, M, D]
    sample: Sample
    smooth: Tensor  # [B, L, D]
    widths: Tensor  # [B, 2, 1, 1]
    kernels: Tensor  # [B, 2, L, L]
    place: Tensor  # [B, M + 1] each row's position in the sample, or -1

    @classmethod
    def of(cls, pool: Tensor, mask: Tensor) -> "Terrain":
        sample = Sample.of(pool, mask)
        walk = F.normalize(sample.links, p=1, dim=2)
        smooth = F.normalize(sample.vectors + walk @ (sample.vectors + walk @ sample.vectors), dim=-1)
        distances = 1 - smooth @ smooth.mT
        broad = sample.typical(distances, 0.2)
        widths = torch.stack([sample.typical(distances, min(12 / distances.shape[1], 0.05)), broad], 1)
        positions = torch.arange(distances.shape[1], device=pool.device).expand_as(sample.rows)
        place = sample.rows.new_full((len(mask), mask.shape[1] + 1), -1).scatter_(1, sample.rows, positions)
        return cls(pool, sample, smooth, widths, _kernels(distances, widths, sample), place)

    def kernels_of(self, rows: Tensor) -> Tensor:
        """[B, 2, n, L] for any rows [B, n], and zero for NO_ROW."""
        places = pick(self.place, rows)
        kernels = pick(self.kernels.transpose(1, 2), places).transpose(1, 2)
        if ((places < 0) & (rows >= 0)).any():
            x = on_sphere(pick(self.pool, rows))
            _, neighbours = self.sample.neighbours(x @ self.sample.vectors.mT, NEIGHBOURS)
            around = pick(self.smooth, neighbours.flatten(1)).unflatten(1, neighbours.shape[1:]).mean(2)
            distances = 1 - F.normalize(x + 2 * around, dim=-1) @ self.smooth.mT
            kernels = torch.where(places[:, None, :, None] < 0, _kernels(distances, self.widths, self.sample), kernels)
        return kernels * (rows >= 0)[:, None, :, None]

    def cover(self, rows: Tensor) -> Tensor:
        """[B, 2, L], each sampled item's best similarity to one of these rows."""
        return self.kernels_of(F.pad(rows, (0, 1), value=-1)).amax(2)


def _kernels(distances: Tensor, widths: Tensor, sample: Sample) -> Tensor:
    return (-distances[:, None] / widths).clamp_(min=-30).exp_() * sample.real[:, None, None]


@dataclass(frozen=True)
class Candidates:
    """The sample, and for a large pool a shortlist after it. Only coverage changes as a batch is picked."""

    rows: Tensor  # [B, N]
    open: Tensor  # [B, N] eligible
    kernels: Tensor  # [B, 2, N, L]
    weights: Tensor  # [B, 1, L, 4] ways to weigh how much each sampled item matters
    by_labels: Tensor  # [B, 2, L] coverage
    by_taken: Tensor  # [B, 2, L] the same with pending items
    pending: Tensor  # [B, 1]
    fixed: Tensor  # [B, N, F] the features that pending items leave alone

    @classmethod
    def of(cls, terrain: Terrain, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> "Candidates":
        sample, rows, kernels = terrain.sample, terrain.sample.rows, terrain.kernels
        if (outside := eligible & ~marked(rows, eligible.shape[1])).any():
            scanned = drawn(outside, max(SCANNED, n), rng)
            doubt = -outlook.classes(scanned).margin()
            shortlist = within(scanned, best(doubt, scanned >= 0, min(max(SHORTLISTED, n), doubt.shape[1]), rng))
            rows, kernels = torch.cat([rows, shortlist], 1), torch.cat([kernels, terrain.kernels_of(shortlist)], 2)
        labelled = rows_of(outlook.labelled)[:, :MOST_LABELS]
        by_labels = terrain.cover(labelled)
        by_taken = by_labels.maximum(terrain.cover(rows_of(outlook.pending)[:, :MOST_LABELS]))
        fixed, weights = _describe(terrain, outlook, rows, kernels, F.pad(labelled, (0, 1), value=-1))
        weights = weights * sample.real[..., None]
        weights = (weights / sample.real.sum(1).clamp(min=1)[:, None, None])[:, None]
        pending = outlook.pending.sum(1, keepdim=True)
        return cls(rows, pick(eligible, rows) & (rows >= 0), kernels, weights, by_labels, by_taken, pending, fixed)

    def after(self, place: Tensor) -> "Candidates":
        """Once the candidate at place [B, 1] is pending."""
        added = pick(self.kernels.transpose(1, 2), place)[:, 0]
        return replace(self, by_taken=self.by_taken.maximum(added), pending=self.pending + 1)

    def features(self) -> Tensor:
        """[B, N, CANDIDATE_FEATURES]"""
        covered = self.by_taken[:, :, None]
        gains = torch.cat([(part - covered).clamp_(min=0) @ self.weights for part in self.kernels.split(128, 2)], 2)
        gains = gains.transpose(1, 2).flatten(2)  # [B, N, 8]
        most = (gains * self.open[..., None]).amax(1, keepdim=True)
        # How well its surroundings are covered by labels, and by pending items.
        around = self.kernels @ torch.stack(
            [torch.ones_like(self.by_labels), self.by_labels, self.by_taken - self.by_labels], 3
        )
        coverage = (around[..., 1:] / around[..., :1].clamp(min=1e-6)).transpose(1, 2).flatten(2)
        pending = self.pending.log1p().clamp(max=3)[..., None].expand(-1, gains.shape[1], 1)
        return torch.cat(
            [2 * gains / (most + 1e-9), (gains + 1e-5).log() / 2 + 3, 3 * coverage, pending, self.fixed], 2
        )


def untouched(features: Tensor) -> Tensor:
    """[B, N], true amid a sizeable region that nothing taken covers, even under the broad kernel."""
    gain, covered = (2 * features[..., 12] - 6).exp(), features[..., 18:20].sum(-1) / 3
    return (gain > 0.02) & (covered < 0.1)


def _describe(
    terrain: Terrain, outlook: Outlook, rows: Tensor, kernels: Tensor, labelled: Tensor
) -> tuple[Tensor, Tensor]:
    """Features [B, N, F] of the candidates, and the sampled items' weights [B, L, 4]."""
    sample, size = terrain.sample, terrain.sample.real.shape[1]
    beliefs = outlook.classes(rows)
    p, seen = beliefs.probabilities(), beliefs.seen()
    ways, items = seen.sum(1, keepdim=True), sample.real.sum(1, keepdim=True).clamp(min=1)
    doubt = torch.where(ways > 1, 1 - beliefs.margin(), 1)
    counts = torch.zeros_like(p[:, 0]).scatter_add_(1, outlook.y, outlook.labelled.to(p.dtype))  # [B, ways]
    labels = counts.sum(1, keepdim=True)
    sizes = (p[:, :size] * sample.real[..., None]).sum(1)

    x = on_sphere(pick(terrain.pool, rows))
    cosines = (x @ on_sphere(pick(terrain.pool, labelled)).mT).masked_fill(labelled[:, None] < 0, -2)
    nearest, which = cosines.max(2)
    nearest = sample.standard(nearest[..., None])[..., 0].clamp(-3, 6) * (labels > 0)
    density = kernels.sum(3).clamp(min=1e-3)  # [B, 2, N]
    # An item that fits its likely class worse than the other members do may be of a class not yet seen.
    members = p[:, :size] * sample.real[..., None]
    to_centres = sample.standard(x @ F.normalize(members.mT @ sample.vectors, dim=-1).mT)
    usual = (members * to_centres[:, :size]).sum(1, keepdim=True) / (sizes[:, None] + 1e-3)
    fit, misfit = (p * to_centres).sum(-1).clamp(-3, 8), (p * (usual - to_centres)).sum(-1).clamp(-4, 4)
    local = kernels[:, 0] @ torch.cat([p, misfit[..., None], doubt[..., None]], 2)[:, :size] / density[:, 0, :, None]
    typicality = sample.standard((x * F.normalize(kernels[:, 0] @ terrain.smooth, dim=-1)).sum(-1, keepdim=True))[
        ..., 0
    ]

    def expected(of_class: Tensor) -> Tensor:
        return (p @ of_class[..., None])[..., 0]

    def relative(values: Tensor) -> Tensor:
        centred = values - masked_mean(values[:, :size], sample.real, 1)
        return (centred / (masked_mean(centred[:, :size].square(), sample.real, 1).sqrt() + 0.02)).clamp(-4, 4)

    columns = [
        2 * doubt,
        (doubt + 1e-4).log() / 3,
        relative(doubt),
        beliefs.entropy() * (ways > 1),
        2 * local[..., -1],
        local[..., -2],
        misfit,
        fit / 2 - 1,
        2 - 2 * (p * local[..., :-2]).sum(-1),  # its neighbours are predicted otherwise
        2 - 2 * p.gather(2, pick(pick(outlook.y, labelled), which)[..., None])[..., 0],  # so is the nearest label
        nearest / 2,
        relative(nearest),
        relative(density[:, 0].log()),
        relative(density[:, 1].log()),
        density[:, 0].log() / 2,
        relative(typicality),
        expected(2 / (counts + 1)),
        expected(((counts + 1) * ways / (labels + ways).clamp(min=1)).clamp(min=1e-3).log()),
        expected(((sizes + 1) * ways.clamp(min=1) / items).log()),
        expected(((sizes + 1) / (counts + 1)).log()) / 2 - 1,
        # Of the task as a whole:
        (labels / ways.clamp(min=1)).log1p().clamp(max=4),
        ways.log1p() - 1.5,
        items.log() / 2 - 2.5,
        torch.full_like(labels, float(outlook.all_classes_named)),
        outlook.all_classes_named * (~seen).sum(1, keepdim=True).log1p(),
        2 * (counts == 1).sum(1, keepdim=True) / labels.clamp(min=1),
        3 * masked_mean(doubt[:, :size], sample.real, 1),
        sample.standard(sample.near)[:, 0].clamp(-2, 6) - 2,
    ]
    rarity = expected(items / ways.clamp(min=1) / (sizes + 3))
    weights = torch.stack([torch.ones_like(doubt), doubt, doubt * rarity, (2 * misfit - 2).sigmoid()], 2)
    return torch.stack(torch.broadcast_tensors(*columns), 2), weights[:, :size]
