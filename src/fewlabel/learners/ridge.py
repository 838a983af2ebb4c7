"""Bayesian linear regression with a prior that is learned from earlier tasks."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.data.kinds import NUMBER, Kind
from fewlabel.learners.backbones import BackboneNeeds
from fewlabel.learners.base import Learner, LearnerOptions
from fewlabel.learners.beliefs import Adapted, NumberBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.learners.prior import fit_prior
from fewlabel.linalg import cholesky, identity


def with_intercept(x: Tensor) -> Tensor:
    return F.pad(x, (0, 1), value=1.0)


@dataclass(frozen=True)
class Gaussian:
    """Weights w ~ N(mean, root · rootᵀ) for each task, and labels y ~ N(w · [x, 1], noise)."""

    mean: Tensor  # [B, K, 1]
    root: Tensor  # [B, K, K]
    noise: Tensor  # [B, 1]

    def given(self, context: Examples) -> "Gaussian":
        # In float64, because the precision is ill-conditioned when the noise is small.
        mean, root = self.mean.double(), self.root.double()
        weight = (context.mask / self.noise.double().sqrt())[..., None]
        x = with_intercept(context.x).double()
        z, residual = x @ root * weight, (context.y[..., None] - x @ mean) * weight
        lower = cholesky(identity(z) + z.mT @ z)
        inverse = torch.linalg.solve_triangular(lower, identity(z), upper=False)
        root = root @ inverse.mT
        mean = mean + root @ (inverse @ (z.mT @ residual))
        return Gaussian(mean.to(self.mean.dtype), root.to(self.root.dtype), self.noise.expand(len(x), 1))

    def __call__(self, x: Tensor) -> NumberBeliefs:
        x = with_intercept(x)
        return NumberBeliefs((x @ self.mean)[..., 0], x @ self.root, self.noise)


class Ridge(Learner):
    """Each task's weights are drawn from N(μ, Σ), and adapting gives their exact posterior.

    On the encoder's own features, μ, Σ and the noise come from `prior.fit_prior`. Over a backbone
    they are trained with it, on the likelihood of the queries.
    """

    kinds = (NUMBER,)
    predicts_spread = True

    def __init__(self, backbone: nn.Module, options: LearnerOptions) -> None:
        super().__init__(backbone, options)
        self.mean = nn.Parameter(torch.zeros(options.width + 1))
        self.root = nn.Parameter(torch.tensor([options.width**-0.5] * options.width + [1.0]).diag())
        self.log_noise = nn.Parameter(torch.tensor(-1.0))

    @classmethod
    def needs(cls, kind: Kind) -> BackboneNeeds:
        return BackboneNeeds(absorbs_linear=True)

    def adapt(self, context: Examples) -> Adapted:
        prior = Gaussian(self.mean[None, :, None], self.root[None], self.log_noise.exp().view(1, 1))
        return prior.given(context)

    @property
    def has_solver(self) -> bool:
        return self.is_stack and not list(self.backbone.parameters())

    @torch.no_grad()
    def solve(self, tasks: list[tuple[Tensor, Tensor]]) -> None:
        mean, covariance, noise = fit_prior([(with_intercept(self.backbone(x)), y) for x, y in tasks])
        values, vectors = torch.linalg.eigh(covariance)
        self.mean.copy_(mean)
        self.root.copy_(vectors * values.clamp(min=0).sqrt())
        self.log_noise.copy_(noise.log())
