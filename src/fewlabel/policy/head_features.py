"""What the policy sees when it sets the pool head: scale-free numbers about the task and each class."""

from dataclasses import dataclass

from torch import Tensor

from fewlabel.geometry import NeighbourGraph, masked_mean
from fewlabel.learners.beliefs import ClassBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.policy.networks import Signals


@dataclass(frozen=True)
class SoftClusters:
    """The sampled items, shared out among the classes."""

    shares: Tensor  # [B, L, ways]
    closeness: Tensor  # [B, L, ways] to each prototype, in the graph's units
    prototypes: Tensor  # [B, ways, D]

    @property
    def sizes(self) -> Tensor:
        """[B, ways, 1]"""
        return self.shares.sum(1)[..., None] + 1e-3


def left_out_accuracy(scores: Tensor, labelled: Examples) -> Tensor:
    """[B, 1] from -2 to 2, and near 0 while few labels can be tested. `scores` [B, n, ways] did not see their label."""
    tested = testable(labelled)
    right = ClassBeliefs.among(scores, labelled.present()).logits.argmax(-1) == labelled.y
    return 4 * ((right.float() - 0.5) * tested).sum(1, keepdim=True) / (tested.sum(1, keepdim=True) + 4)


def left_out_means(labelled: Examples) -> Tensor:
    """[B, n, ways], each unit vector's cosine to the mean of each class without it."""
    members = labelled.one_hot().float()
    sums = members.mT @ labelled.x
    dots, lengths = labelled.x @ sums.mT, sums.square().sum(-1)[:, None]
    return (dots - members) * (lengths - members * (2 * dots - 1)).clamp(min=1e-6).rsqrt()


def testable(labelled: Examples) -> Tensor:
    """[B, n], 1 where the label's class has another."""
    return (labelled.counts().gather(1, labelled.y) > 1) * labelled.mask.float()


def task_features(graph: NeighbourGraph, labelled: Examples, left_out_kernel: Tensor) -> Signals:
    """[B, 1] each: how many labels there are, how clustered the pool is, and which rule fits so far."""
    labels, ways, items = (m.sum(1, keepdim=True).clamp(min=1) for m in (labelled.mask, labelled.present(), graph.real))
    near, centre, spread = graph.near[:, 0], graph.centre[:, 0], graph.spread[:, 0]
    by_kernel = left_out_accuracy(left_out_kernel, labelled)
    by_mean = left_out_accuracy(left_out_means(labelled), labelled)
    return {
        "labels_per_class": (labels / ways).log().clamp(max=5),
        "classes": ways.log() - 1.5,
        "items_per_class": (items / ways).log() / 2 - 1.5,
        "clustering": graph.standard(graph.near)[:, 0].clamp(-2, 6) - 2,
        "neighbour_distance": 2 * ((1 - near).clamp(min=1e-6) / (1 - centre)).clamp(max=1.5) - 1,
        "cosine_spread": (spread / (1 - centre)).log() + 1.5,
        "testable_share": testable(labelled).sum(1, keepdim=True) / labels,
        "kernel_accuracy": by_kernel,
        "kernel_lead": 3 * (by_kernel - by_mean),
    }


def class_features(graph: NeighbourGraph, counts: Tensor, sums: Tensor, clusters: SoftClusters) -> Signals:
    """[B, ways] each: how large and how tight each class is, alone and against the others.

    `counts` [B, ways, 1] and `sums` [B, ways, D] are of each class's labelled unit vectors.
    """
    present, labels, sizes = counts > 0, counts.clamp(min=1), clusters.sizes
    ways = present.sum(1, keepdim=True).clamp(min=1)
    among_labels = (sums.square().sum(-1, keepdim=True) - counts) / (counts * (counts - 1)).clamp(min=1)
    tightness = ((clusters.shares * clusters.closeness).sum(1)[..., None] / sizes).clamp(-3, 8)
    to_labels = graph.standard((clusters.prototypes * sums).sum(-1, keepdim=True) / labels).clamp(-3, 8)
    features = {
        "class_labels": counts.clamp(1, 150).log(),
        "class_label_share": (labels * ways / counts.sum(1, keepdim=True).clamp(min=1)).log(),
        "class_size_share": ((sizes + 1) * ways / (sizes + 1).sum(1, keepdim=True)).log(),
        "class_size": (sizes + 1).log() / 2 - 1,
        "coherence": graph.standard(among_labels).clamp(-3, 6) * (1 - 1 / labels) / 2,
        "tightness": tightness / 2 - 1,
        "relative_tightness": tightness - masked_mean(tightness, present, 1),
        "labels_lead": (to_labels - tightness) / 2,
    }
    return {name: values[..., 0] for name, values in features.items()}
