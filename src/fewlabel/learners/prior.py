"""The Gaussian prior that best explains many linear tasks, by expectation-maximisation."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fewlabel.linalg import cholesky, inverse

MOST_ROUNDS = 200
# Of log-likelihood. Rounds that gain less only fit the noise, which on few labels does real harm.
LEAST_GAIN = 0.2


def fit_prior(tasks: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor, Tensor]:
    """μ [K], Σ [K, K] and σ² for y ~ N(x·w, σ²), w ~ N(μ, Σ), from tasks (x [n, K], y [n]).

    The last feature is the intercept. Σ is shrunk towards a diagonal as if by K more tasks, and
    μ's slopes towards zero by their evidence, so few tasks and collinear inputs are safe.
    """
    x, y = _compressed(tasks)
    labels = torch.cat([y for _, y in tasks]).double()
    padding = y.numel() - len(labels)  # rows of zeros added, less the rows that compression saved
    is_slope = torch.arange(x.shape[2], device=x.device) < x.shape[2] - 1

    scale = labels.var(correction=0).clamp(min=1e-12)
    input_size = (x[..., :-1].square().sum() / len(labels)).clamp(min=1e-12)
    noise, mean_variance = scale / 2, scale / input_size
    covariance = torch.where(is_slope, mean_variance, scale).diag() / 4
    previous = -torch.inf
    for _ in range(MOST_ROUNDS):
        white = Whitened.of(x, y, covariance, noise)
        mean, mean_covariance = white.mean(prior_precision=is_slope / mean_variance + 1e-9 / scale)
        residual = white.y - white.x @ mean
        likelihood = (padding * noise.log() - residual.square().sum() - white.log_determinant) / 2

        mean_variance = (mean.square()[:-1, 0] + mean_covariance.diag()[:-1]).mean().clamp(min=1e-12)
        covariance = _shrunk(white.weight_scatter(residual, covariance, mean_covariance), is_slope, len(tasks))
        noise = (white.noise_squares(residual, noise) / len(labels)).clamp(min=1e-6 * scale)
        if abs(likelihood - previous) < max(LEAST_GAIN, 2e-5 * len(labels)):
            break
        previous = float(likelihood)
    return mean[:, 0], covariance, noise


@dataclass(frozen=True)
class Whitened:
    """Tasks transformed so that, under the current prior, their labels are independent with unit variance."""

    x: Tensor  # [T, R, K]
    y: Tensor  # [T, R, 1]
    transform: Tensor  # [T, R, R]
    information: Tensor  # [K, K] that all tasks hold about μ
    log_determinant: Tensor  # of the labels' covariances, summed

    @classmethod
    def of(cls, x: Tensor, y: Tensor, covariance: Tensor, noise: Tensor) -> "Whitened":
        identity = torch.eye(x.shape[1], dtype=x.dtype, device=x.device)
        lower = cholesky(x @ covariance @ x.mT + noise * identity)
        transform = torch.linalg.solve_triangular(lower, identity, upper=False)
        x, y = transform @ x, transform @ y
        information = x.flatten(0, 1).T @ x.flatten(0, 1)
        return cls(x, y, transform, information, 2 * lower.diagonal(0, 1, 2).log().sum())

    def mean(self, prior_precision: Tensor) -> tuple[Tensor, Tensor]:
        """μ [K, 1] by generalised least squares, and its covariance."""
        covariance = inverse(self.information + prior_precision.diag())
        return covariance @ (self.x.mT @ self.y).sum(0), covariance

    def weight_scatter(self, residual: Tensor, covariance: Tensor, mean_covariance: Tensor) -> Tensor:
        """The expected scatter of the tasks' weights about μ, whose uncertainty is added back as REML does."""
        pulls = (self.x.mT @ residual)[..., 0]  # a task's posterior mean is μ + Σ · pull
        leak = (self.x.mT @ (self.x @ mean_covariance @ self.x.mT)).transpose(0, 1).flatten(1)
        excess = pulls.T @ pulls - self.information + leak @ self.x.flatten(0, 1)
        return covariance + covariance @ excess @ covariance / len(self.x)

    def noise_squares(self, residual: Tensor, noise: Tensor) -> Tensor:
        """The expected sum of squares of the labels' noise."""
        explained = self.y.numel() - noise * self.transform.square().sum()
        return noise * (noise * (self.transform.mT @ residual).square().sum() + explained)


def _compressed(tasks: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """x [T, R, K] and y [T, R, 1]. A task's R factor has its sums of squares in at most K + 1 rows."""
    factors = [torch.linalg.qr(torch.column_stack([x, y]).double(), mode="r").R for x, y in tasks]
    padded = pad_sequence(factors, batch_first=True)
    return padded[..., :-1], padded[..., -1:]


def _shrunk(scatter: Tensor, is_slope: Tensor, tasks: int) -> Tensor:
    spreads, width = scatter.diag(), len(scatter)
    target = torch.where(is_slope, (spreads + spreads[:-1].mean()) / 2, spreads).diag()
    return (tasks * (scatter + scatter.T) / 2 + width * target) / (tasks + width)
