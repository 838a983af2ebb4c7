"""Bayesian linear regression for a task that has no earlier ones to learn a prior from."""

import torch
from torch import Tensor

from fewlabel.learners.beliefs import Adapted
from fewlabel.learners.examples import Examples
from fewlabel.learners.ridge import Gaussian
from fewlabel.models.heads.base import Fitted, Head

SIGNAL_TO_NOISE = torch.logspace(-2, 4, 25, dtype=torch.float64)
INTERCEPT_TO_NOISE = 1e4


class BayesianLinear(Head):
    """Ridge regression whose penalty and noise are chosen by the evidence of the labels."""

    kinds = ("number",)

    def statistics(self, pool: Tensor, mask: Tensor) -> Tensor:
        """[B, 1], the total variance of each pool's features."""
        weights = (mask / mask.sum(1, keepdim=True))[:, None]
        variance = weights @ pool.square().sum(-1, keepdim=True) - (weights @ pool).square().sum(-1, keepdim=True)
        return variance[:, 0].clamp(min=1e-6)

    def fit(self, statistics: Tensor, labelled: Examples) -> Fitted:
        labelled = labelled.compact()
        weights = labelled.weights()
        x_mean, y_mean = weights[:, None] @ labelled.x, (weights * labelled.y).sum(1, keepdim=True)
        x = (labelled.x - x_mean) * labelled.mask[..., None] / statistics[..., None].sqrt()
        ratio, noise = _evidence(x.double(), ((labelled.y - y_mean) * labelled.mask).double(), labelled.mask)

        width = x.shape[-1]
        spread = torch.cat([(ratio / statistics).expand(-1, width), torch.full_like(ratio, INTERCEPT_TO_NOISE)], 1)
        root = (spread * noise).sqrt().float().diag_embed()
        root[:, -1, :-1] = -(x_mean @ root[:, :-1, :-1])[:, 0]  # slopes pivot about the labels' centre
        mean = torch.cat([x.new_zeros(len(x), width), y_mean], 1)[..., None]
        return vars(Gaussian(mean, root, noise.float()).given(labelled))

    def bind(self, fitted: Fitted) -> Adapted:
        return Gaussian(**fitted)


def _evidence(x: Tensor, y: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The likeliest signal-to-noise ratio and noise variance, [B, 1] each, for centred x and y."""
    directions, sizes, _ = torch.linalg.svd(x, full_matrices=False)
    along = (y[:, None] @ directions).square()  # [B, 1, R]
    across = (y.square().sum(1, keepdim=True) - along.sum(-1)).clamp(min=0)
    ratios = SIGNAL_TO_NOISE.to(x.device)
    inflation = 1 + ratios[:, None] * sizes[:, None].square()  # [B, ratios, R]
    freedom = (mask.sum(1, keepdim=True) - 1).clamp(min=1)
    noise = ((along / inflation).sum(-1) + across) / freedom
    # Labels that are all equal say nothing about the scale.
    noise = torch.where(noise > 0, noise, 1 / (1 + ratios))
    # A broad prior around a ratio of 1 decides while there are too few labels to.
    cost = freedom * noise.log() * (y != 0).any(1, keepdim=True) + inflation.log().sum(-1) + ratios.log().square() / 4
    best = cost.argmin(1, keepdim=True)
    return ratios[best], noise.gather(1, best)
