"""Past the number of classes that the policy practised on, the class means take over where the labels favour them."""

import math

import torch
from torch import Tensor

from fewlabel.geometry import NeighbourGraph
from fewlabel.learners.beliefs import ClassBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.policy.blend_features import likeliest_slope
from fewlabel.policy.head_features import left_out_means, testable
from fewlabel.policy.networks import EXPERTS, Blend, Signals

PRACTISED_CLASSES = 50
DECISIVE_LEAD = 0.04  # in left-out accuracy, beyond what chance could give


def share_of_means(labelled: Examples, task: Signals) -> Tensor:
    """[B, 1] from 0 to 1, how much of the decision goes to the nearest class mean."""
    classes = labelled.present().sum(1, keepdim=True).clamp(min=1)
    unpractised = (classes / PRACTISED_CLASSES).log() / math.log(2)
    lead = -task["kernel_lead"] / 12  # of the means over the kernel, as a difference of accuracies
    chance = testable(labelled).sum(1, keepdim=True).clamp(min=1).rsqrt()
    return unpractised.clamp(0, 1) * ((lead - chance) / DECISIVE_LEAD).clamp(0, 1)


def slope_of_means(graph: NeighbourGraph, labelled: Examples) -> Tensor:
    """[B, 1], the weight that makes the means' left-out probabilities fit the labels."""
    scores = ClassBeliefs.among(graph.standard(left_out_means(labelled)), labelled.present()).logits
    pools = zip(scores.detach().cpu(), labelled.y.cpu(), testable(labelled).bool().cpu(), strict=True)
    slopes = [likeliest_slope(of_pool[rows].numpy(), y[rows].numpy()) for of_pool, y, rows in pools]
    return torch.tensor(slopes, device=scores.device)[:, None]


def towards_clusters(blend: Blend, share: Tensor) -> Blend:
    """The blend with that share [B] given to the pool head, which holds the means."""
    weights = (1 - share[:, None]) * blend.weights
    weights[:, list(EXPERTS).index("clusters")] += share
    return blend._replace(weights=weights, rare_emphasis=(1 - share) * blend.rare_emphasis)
