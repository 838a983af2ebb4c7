"""The default head for classes. It learns from the unlabelled pool as well as from the labels.

Labels spread over the pool's neighbour graph, which seeds soft k-means. The logits then blend six
opinions, with meta-learned weights that follow the evidence: the pool's clusters count most while
labels are few, and the discriminative kernel takes over when the labels show that classes are not
single clusters. docs/selection.md has the figures.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel import linalg
from fewlabel.learners.beliefs import Adapted, ClassBeliefs
from fewlabel.learners.examples import Examples, pick
from fewlabel.models.heads.base import Fitted, Head
from fewlabel.models.sample import Sample, masked_mean, on_sphere

DIFFUSION_RATE = 0.9
ROUNDS = 2
VOTERS = 1024
MOST_LABELS = 3000  # the kernel's cost is cubic in these


@dataclass(frozen=True)
class Survey:
    sample: Sample
    diffusion: Tensor  # [B, L, L] how much of one item's label reaches another
    mean: Tensor  # [B, 1, D]
    whitened: Tensor  # [B, L, D] the centred vectors times the inverse of their covariance


class PoolHead(Head):
    """A survey of one pool can be fitted to a batch of label sets at once."""

    kinds = ("classes",)

    def survey(self, pool: Tensor, mask: Tensor) -> Survey:
        sample = Sample.of(pool, mask)
        identity = torch.eye(sample.real.shape[1], device=pool.device)
        scale = sample.links.sum(2, keepdim=True).clamp(min=1e-12).rsqrt()
        diffusion = torch.cholesky_inverse(
            torch.linalg.cholesky(identity - DIFFUSION_RATE * scale * sample.links * scale.mT)
        )
        mean = masked_mean(sample.vectors, sample.real[..., None], 1)
        centred = (sample.vectors - mean) * sample.real[..., None]
        gram = centred @ centred.mT / sample.real.sum(1).clamp(min=1)[:, None, None]
        whitened = torch.cholesky_solve(centred, torch.linalg.cholesky(gram + 0.02 * (1 - sample.centre) * identity))
        return Survey(sample, diffusion.clamp(min=0), mean, whitened)

    def fit(self, survey: Survey, labelled: Examples) -> Fitted:
        sample, labelled = survey.sample, labelled.thinned(MOST_LABELS)
        labelled = replace(labelled, x=on_sphere(labelled.x) * labelled.mask[..., None])
        members = labelled.one_hot().float()  # [B, n, ways]
        counts, present = members.sum(1)[..., None], labelled.present()
        sums = members.mT @ labelled.x
        cosines = labelled.x @ sample.vectors.mT  # [B, n, L]

        kernel = self.policy.kernel()
        width = kernel["width"] * (1 - sample.centre)
        coefficients, left_out = _kernel_ridge(labelled, members, width, kernel["ridge"])
        by_kernel = ((cosines - 1) / width).exp().mT @ coefficients  # [B, L, ways]
        nearest, neighbours = sample.neighbours(cosines, 4)
        attachment = (kernel["attach"] * nearest / sample.spread).softmax(-1) * labelled.mask[..., None]
        reach = (attachment[:, :, None] @ _rows(survey.diffusion, neighbours))[:, :, 0]  # [B, n, L]

        task = _task_features(sample, labelled, members, sums, left_out)
        how = self.policy.spreading(task)
        mass = (members.mT @ reach / counts.clamp(min=1) ** how["count"]).mT + 1e-5  # [B, L, ways]
        prior = how["graph"] * mass.log() + how["kernel"] * by_kernel
        # Items that no label reaches may belong to a class that has none yet.
        trust = (mass.sum(2, keepdim=True) / 0.05).clamp(max=1) ** how["trust"] * sample.real[..., None]
        prototypes = means = F.normalize(sums, dim=-1)
        for _ in range(ROUNDS):
            closeness = sample.standard(sample.vectors @ prototypes.mT)
            shares = ClassBeliefs.among(prior + how["prototype"] * closeness, present).probabilities() * trust
            prototypes = F.normalize(shares.mT @ sample.vectors + how["clamp"] * sums, dim=-1)

        sizes = shares.sum(1)[..., None] + 1e-3
        direction = shares.mT @ survey.whitened / sizes
        direction = direction * ((direction * (prototypes - survey.mean)).sum(-1, keepdim=True).abs() + 1e-3).rsqrt()
        classes = _class_features(sample, counts, sums, sizes, shares, closeness, prototypes, present)
        weight, bias = self.policy.opinions(torch.cat([task.expand(-1, labelled.ways, -1), classes], 2))
        cosine_weight = (weight["prototype"] * prototypes + weight["mean"] * means) / sample.spread
        bias = bias - (weight["prototype"] + weight["mean"] + weight["nearest"]) * sample.centre / sample.spread
        return {
            "linear": cosine_weight + weight["whitened"] * direction,
            "bias": (bias - weight["whitened"] * direction @ survey.mean.mT).mT,
            "labelled": labelled.x,
            "width": width,
            "coefficients": coefficients * weight["kernel"].mT,
            # Each label moved towards the middle of its own cluster, for classes made of several.
            "refined": F.normalize(labelled.x + how["refine"] * F.normalize(reach @ sample.vectors, dim=-1), dim=-1),
            "refined_class": labelled.y.masked_fill(~labelled.mask, labelled.ways),
            "nearest_weight": (weight["nearest"] / sample.spread).mT,
            "voters": sample.vectors[:, :VOTERS],
            "absent_voters": ~sample.real[:, None, :VOTERS],
            "votes": shares[:, :VOTERS],
            "vote_sharpness": how["vote"] / sample.spread,
            "vote_weight": weight["vote"].mT,
            "present": present,
        }

    def bind(self, fitted: Fitted) -> Adapted:
        def predict(x: Tensor) -> ClassBeliefs:
            x = on_sphere(x)
            logits = x @ fitted["linear"].mT + fitted["bias"]
            logits = logits + ((x @ fitted["labelled"].mT - 1) / fitted["width"]).exp() @ fitted["coefficients"]
            cosines = x @ fitted["refined"].mT
            classes = fitted["refined_class"][:, None].expand_as(cosines)
            nearest = F.pad(torch.full_like(logits, -1), (0, 1)).scatter_reduce(2, classes, cosines, "amax")
            attention = (x @ fitted["voters"].mT).masked_fill(fitted["absent_voters"], -2) * fitted["vote_sharpness"]
            votes = (attention.softmax(-1) @ fitted["votes"] + 0.01).log()
            logits = logits + nearest[..., :-1] * fitted["nearest_weight"] + votes * fitted["vote_weight"]
            return ClassBeliefs.among(logits, fitted["present"])

        return predict


def _rows(matrices: Tensor, rows: Tensor) -> Tensor:
    """[B, n, k, L] from [B or 1, L, L] and [B, n, k]."""
    return pick(matrices.expand(len(rows), -1, -1), rows.flatten(1)).unflatten(1, rows.shape[1:])


def _kernel_ridge(labelled: Examples, members: Tensor, width: Tensor, ridge: Tensor) -> tuple[Tensor, Tensor]:
    """Coefficients [B, n, ways], and each example's scores when it is left out."""
    pairs = labelled.mask[:, :, None] & labelled.mask[:, None]
    kernel = ((labelled.x @ labelled.x.mT - 1) / width).exp() * pairs
    inverse = linalg.inverse(kernel + ridge * linalg.identity(kernel))
    coefficients = inverse @ members
    return coefficients, members - coefficients / inverse.diagonal(0, 1, 2)[..., None]


def _task_features(sample: Sample, labelled: Examples, members: Tensor, sums: Tensor, left_out: Tensor) -> Tensor:
    """[B, 1, TASK_FEATURES]: how many labels there are, how clustered the pool is, and which rule fits so far."""
    labels = labelled.mask.sum(1)[:, None, None].clamp(min=1)
    ways = members.any(1).sum(1)[:, None, None].clamp(min=1)
    testable = (members @ members.sum(1)[..., None] > 1).float()  # [B, n, 1] its class has another label
    dots, lengths = labelled.x @ sums.mT, sums.square().sum(-1)[:, None]
    by_mean = (dots - members) * (lengths - members * (2 * dots - 1)).clamp(min=1e-6).rsqrt()

    def accuracy(scores: Tensor) -> Tensor:
        right = ClassBeliefs.among(scores, members.any(1)).logits.argmax(-1) == labelled.y
        return (
            4 * ((right[..., None].float() - 0.5) * testable).sum(1, keepdim=True) / (testable.sum(1, keepdim=True) + 4)
        )

    columns = [
        (labels / ways).log().clamp(max=5),
        ways.log() - 1.5,
        (sample.real.sum(1)[:, None, None].clamp(min=1) / ways).log() / 2 - 1.5,
        sample.standard(sample.near).clamp(-2, 6) - 2,
        2 * ((1 - sample.near).clamp(min=1e-6) / (1 - sample.centre)).clamp(max=1.5) - 1,
        (sample.spread / (1 - sample.centre)).log() + 1.5,
        testable.sum(1, keepdim=True) / labels,
        accuracy(left_out),
        3 * (accuracy(left_out) - accuracy(by_mean)),
    ]
    return torch.cat(torch.broadcast_tensors(*columns), 2)


def _class_features(
    sample: Sample,
    counts: Tensor,
    sums: Tensor,
    sizes: Tensor,
    shares: Tensor,
    closeness: Tensor,
    prototypes: Tensor,
    present: Tensor,
) -> Tensor:
    """[B, ways, CLASS_FEATURES]: how large and how tight each class is, alone and against the others."""
    ways = present.sum(1)[:, None, None].clamp(min=1)
    among_labels = (sums.square().sum(-1, keepdim=True) - counts) / (counts * (counts - 1)).clamp(min=1)
    coherence = sample.standard(among_labels).clamp(-3, 6) * (1 - 1 / counts.clamp(min=1))
    tightness = ((shares * closeness).sum(1)[..., None] / sizes).clamp(-3, 8)
    to_labels = sample.standard((prototypes * sums).sum(-1, keepdim=True) / counts.clamp(min=1)).clamp(-3, 8)
    columns = [
        counts.clamp(1, 150).log(),
        (counts.clamp(min=1) * ways / counts.sum(1, keepdim=True).clamp(min=1)).log(),
        ((sizes + 1) * ways / (sizes + 1).sum(1, keepdim=True)).log(),
        (sizes + 1).log() / 2 - 1,
        coherence / 2,
        tightness / 2 - 1,
        tightness - masked_mean(tightness, present[..., None], 1),
        (to_labels - tightness) / 2,
    ]
    return torch.cat(columns, 2)
