"""A head for classes that are clusters. It learns from the unlabelled pool as well as from the labels.

Labels spread over the pool's neighbour graph, which seeds soft k-means. The logits are a sum of six terms, with
meta-learned weights that follow the evidence.
"""

from dataclasses import dataclass, replace
from functools import singledispatch

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel import linalg
from fewlabel.geometry import NeighbourGraph, masked_mean, on_sphere
from fewlabel.learners.beliefs import ClassBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.base import Head
from fewlabel.models.states import restored
from fewlabel.policy.head_features import SoftClusters, class_features, task_features
from fewlabel.policy.many_classes import share_of_means, slope_of_means
from fewlabel.policy.networks import Signals
from fewlabel.stats.groups import SMALLEST_GROUP, small_groups

DIFFUSION_RATE = 0.9
ROUNDS = 2  # of soft k-means
# Labels are compared one by one at a cubic cost, so only so many are. The classes' means take in all.
MOST_LABELS, ENOUGH_LABELS, ENOUGH_OF_A_CLASS = 3000, 1000, 30


@dataclass(frozen=True)
class PoolStructure:
    graph: NeighbourGraph
    diffusion: Tensor  # [B, L, L] how much of one item's label reaches another
    mean: Tensor  # [B, 1, D]
    whitened: Tensor  # [B, L, D] the centred vectors times the inverse of their covariance
    groups: Tensor  # [B, G, L] weights that average a few neighbours each. No predictor holds an unlabelled item


@dataclass(frozen=True)
class KernelRidge:
    width: Tensor  # [B, 1, 1]
    coefficients: Tensor  # [B, n, ways]
    left_out: Tensor  # [B, n, ways] each example's scores without it

    @classmethod
    def fit(cls, labelled: Examples, width: Tensor, ridge: Tensor) -> "KernelRidge":
        members, pairs = labelled.one_hot().float(), labelled.mask[:, :, None] & labelled.mask[:, None]
        kernel = _kernel(labelled.x @ labelled.x.mT, width) * pairs
        inverse = linalg.inverse(kernel + ridge * linalg.identity(kernel))
        coefficients = inverse @ members
        return cls(width, coefficients, members - coefficients / inverse.diagonal(0, 1, 2)[..., None])


@dataclass(frozen=True)
class PoolFit:
    """The fields' names are stored in predictors."""

    # The prototypes, plain and whitened, and the labels' means
    linear: Tensor  # [B, ways, D]
    bias: Tensor  # [B, 1, ways]
    # Kernel ridge regression
    labelled: Tensor  # [B, n, D]
    width: Tensor
    coefficients: Tensor
    # The nearest label, each moved towards the middle of its own cluster, for classes made of several
    refined: Tensor  # [B, n, D]
    refined_class: Tensor  # [B, n]
    nearest_weight: Tensor  # [B, 1, ways]
    # A vote of the nearest groups of the pool's items
    voters: Tensor  # [B, G, D]
    absent_voters: Tensor
    votes: Tensor  # [B, G, ways]
    vote_sharpness: Tensor
    vote_weight: Tensor
    present: Tensor  # [B, ways]

    def __call__(self, x: Tensor) -> ClassBeliefs:
        x = on_sphere(x)
        logits = x @ self.linear.mT + self.bias
        logits = logits + _kernel(x @ self.labelled.mT, self.width) @ self.coefficients
        logits = (
            logits
            + largest_by_class(x @ self.refined.mT, self.refined_class, self.present.shape[1]) * self.nearest_weight
        )
        logits = logits + self._vote(x) * self.vote_weight
        return ClassBeliefs.among(logits, self.present)

    def _vote(self, x: Tensor) -> Tensor:
        attention = (x @ self.voters.mT).masked_fill(self.absent_voters, -2) * self.vote_sharpness
        return (attention.softmax(-1) @ self.votes + 0.01).log()


@singledispatch
def largest_by_class(cosines: Tensor, classes: Tensor, ways: int) -> Tensor:
    """[B, N, ways] from [B, N, n], and -1 for a class without examples. The class `ways` is padding."""
    none = cosines.new_full((*cosines.shape[:2], ways + 1), -1)
    return none.scatter_reduce(2, classes[:, None].expand_as(cosines), cosines, "amax")[..., :-1]


class PoolHead(Head):
    """The structure of one pool can be fitted to a batch of label sets at once."""

    kinds = ("classes",)

    def statistics(self, pool: Tensor, mask: Tensor) -> PoolStructure:
        graph = NeighbourGraph.of(pool, mask)
        identity, real = linalg.identity(graph.links), graph.real[..., None]
        scale = graph.links.sum(2, keepdim=True).clamp(min=1e-12).rsqrt()
        diffusion = linalg.inverse(identity - DIFFUSION_RATE * scale * graph.links * scale.mT)
        mean = masked_mean(graph.vectors, real, 1)
        centred = (graph.vectors - mean) * real
        whitened = _whitened(centred, real.sum(1, keepdim=True).clamp(min=1), 0.02 * (1 - graph.centre))
        return PoolStructure(graph, _without_traces(diffusion), mean, whitened, _groups(graph))

    def fit(self, statistics: PoolStructure, labelled: Examples) -> PoolFit:
        return self.fit_and_describe(statistics, labelled)[0]

    def fit_and_describe(
        self, structure: PoolStructure, labelled: Examples, most: int = MOST_LABELS
    ) -> tuple[PoolFit, Signals]:
        """The fit, and the task's features that it was set by."""
        graph, settings = structure.graph, self.policy.kernel()
        labelled = replace(labelled, x=on_sphere(labelled.x) * labelled.mask[..., None])
        counts, sums = labelled.counts().float()[..., None], labelled.one_hot().float().mT @ labelled.x
        labelled = labelled.thinned(min(most, max(ENOUGH_LABELS, ENOUGH_OF_A_CLASS * labelled.ways)))
        cosines = labelled.x @ graph.vectors.mT  # [B, n, L]

        ridge = KernelRidge.fit(labelled, settings["width"] * (1 - graph.centre), settings["ridge"])
        reach = _diffused(structure, cosines, settings["attach"]) * labelled.mask[..., None]
        task = task_features(graph, labelled, ridge.left_out)
        how = self.policy.spreading(task)
        by_kernel = _kernel(cosines, ridge.width).mT @ ridge.coefficients
        clusters = _soft_k_means(graph, labelled, sums, reach, by_kernel, how)

        weight, bias = self.policy.terms(task, class_features(graph, counts, sums, clusters))
        if (share := share_of_means(labelled, task)[..., None]).any():
            weight, bias = {name: (1 - share) * value for name, value in weight.items()}, (1 - share) * bias
            weight["mean"] = weight["mean"] + share * slope_of_means(graph, labelled)[..., None]
        direction = _whitened_directions(structure, clusters)
        by_cosine = weight["prototype"] * clusters.prototypes + weight["mean"] * F.normalize(sums, dim=-1)
        bias = bias - (weight["prototype"] + weight["mean"] + weight["nearest"]) * graph.centre / graph.spread
        fit = PoolFit(
            linear=by_cosine / graph.spread + weight["whitened"] * direction,
            bias=(bias - weight["whitened"] * direction @ structure.mean.mT).mT,
            labelled=labelled.x,
            width=ridge.width,
            coefficients=ridge.coefficients * weight["kernel"].mT,
            refined=F.normalize(labelled.x + how["refine"] * F.normalize(reach @ graph.vectors, dim=-1), dim=-1),
            refined_class=labelled.y.masked_fill(~labelled.mask, labelled.ways),
            nearest_weight=(weight["nearest"] / graph.spread).mT,
            voters=F.normalize(structure.groups @ graph.vectors, dim=-1),
            absent_voters=~structure.groups.any(2)[:, None],
            votes=structure.groups @ clusters.shares,
            vote_sharpness=how["vote"] / graph.spread,
            vote_weight=weight["vote"].mT,
            present=labelled.present(),
        )
        return fit, task | {"share_of_means": share[..., 0]}

    def bind(self, fitted: PoolFit) -> PoolFit:
        return fitted

    def restore(self, tensors: dict[str, Tensor]) -> PoolFit:
        return restored(PoolFit, tensors)


def _groups(graph: NeighbourGraph) -> Tensor:
    pools, size = graph.real.shape
    groups = np.zeros((pools, max(size // SMALLEST_GROUP, 1), size), np.float32)
    for of_pool, vectors, real in zip(groups, graph.vectors, graph.real, strict=True):
        for weights, rows in zip(of_pool, small_groups(vectors[real].cpu().numpy()), strict=False):
            weights[rows] = 1 / len(rows)
    return torch.from_numpy(groups).to(graph.real.device)


def _whitened(x: Tensor, count: Tensor, ridge: Tensor) -> Tensor:
    """(x xᵀ / count + ridge)⁻¹ x, by the smaller of the two Gram matrices."""
    if x.shape[1] > x.shape[2]:
        return _whitened(x.mT, count, ridge).mT.contiguous()
    gram = x @ x.mT / count
    return linalg.solve(gram + ridge * linalg.identity(gram), x)


def _without_traces(shares: Tensor) -> Tensor:
    """Their products would be subnormal numbers, which a processor is a hundred times slower on."""
    return F.threshold(shares, 1e-15, 0)


def _kernel(cosines: Tensor, width: Tensor) -> Tensor:
    return ((cosines - 1) / width).exp()


def _diffused(structure: PoolStructure, cosines: Tensor, sharpness: Tensor) -> Tensor:
    """[B, n, L], how much of each label reaches each sampled item, from the label's nearest ones."""
    nearest, neighbours = structure.graph.neighbours(cosines, 4)
    attachment = (sharpness * nearest / structure.graph.spread).softmax(-1)
    pools, size = structure.diffusion.shape[:2]
    rows = (neighbours + size * torch.arange(pools, device=neighbours.device)[:, None, None]).flatten(0, 1)
    shares = _without_traces(attachment).flatten(0, 1)
    reach = F.embedding_bag(rows, structure.diffusion.flatten(0, 1), mode="sum", per_sample_weights=shares)
    return reach.unflatten(0, neighbours.shape[:2])


def _soft_k_means(
    graph: NeighbourGraph, labelled: Examples, sums: Tensor, reach: Tensor, by_kernel: Tensor, how: dict[str, Tensor]
) -> SoftClusters:
    counts, present = labelled.counts()[..., None].clamp(min=1), labelled.present()
    mass = (labelled.one_hot().float().mT @ reach / counts ** how["count"]).mT + 1e-5  # [B, L, ways]
    prior = how["graph"] * mass.log() + how["kernel"] * by_kernel
    # Items that no label reaches may belong to a class that has none yet.
    trust = (mass.sum(2, keepdim=True) / 0.05).clamp(max=1) ** how["trust"] * graph.real[..., None]
    prototypes = F.normalize(sums, dim=-1)
    for _ in range(ROUNDS):
        closeness = graph.standard(graph.vectors @ prototypes.mT)
        shares = ClassBeliefs.among(prior + how["prototype"] * closeness, present).probabilities() * trust
        prototypes = F.normalize(shares.mT @ graph.vectors + how["clamp"] * sums, dim=-1)
    return SoftClusters(shares, closeness, prototypes)


def _whitened_directions(structure: PoolStructure, clusters: SoftClusters) -> Tensor:
    """[B, ways, D], as in linear discriminant analysis, each scaled by its prototype's own score."""
    direction = clusters.shares.mT @ structure.whitened / clusters.sizes
    own_score = (direction * (clusters.prototypes - structure.mean)).sum(-1, keepdim=True)
    return direction * (own_score.abs() + 1e-3).rsqrt()
