"""The Gaussian prior that best explains many linear tasks, by expectation-maximisation."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

MOST_ROUNDS = 200
# Of log-likelihood. Rounds that gain less only fit the noise, which on few labels does real harm.
LEAST_GAIN = 0.2


def fit_prior(tasks: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor, Tensor]:
    """μ [K], Σ [K, K] and σ² for y ~ N(x·w, σ²), w ~ N(μ, Σ), from tasks (x [n, K], y [n]).

    The last feature is the intercept. Σ is shrunk towards a diagonal as if by K more tasks, and
    μ's slopes towards zero by their evidence, so few tasks and collinear inputs are safe.
    """
    # A task's R factor has its sums of squares in at most K + 1 rows.
    factors = [torch.linalg.qr(torch.column_stack([x, y]).double(), mode="r").R for x, y in tasks]
    padded = pad_sequence(factors, batch_first=True)
    x, y = padded[..., :-1], padded[..., -1:]
    count, rows, width = x.shape
    labels = torch.cat([y for _, y in tasks]).double()
    identity = torch.eye(rows, dtype=x.dtype, device=x.device)
    is_slope = torch.arange(width, device=x.device) < width - 1

    scale = labels.var(correction=0).clamp(min=1e-12)
    input_size = (x[..., :-1].square().sum() / len(labels)).clamp(min=1e-12)
    noise, mean_variance = scale / 2, scale / input_size
    covariance = torch.where(is_slope, mean_variance, scale).diag() / 4
    previous = -torch.inf
    for _ in range(MOST_ROUNDS):
        lower = torch.linalg.cholesky(x @ covariance @ x.mT + noise * identity)
        whiten = torch.linalg.solve_triangular(lower, identity, upper=False)
        white_x, white_y = whiten @ x, whiten @ y
        information = white_x.flatten(0, 1).T @ white_x.flatten(0, 1)

        # μ by generalised least squares. Its uncertainty is added back below, as REML does.
        mean_covariance = torch.linalg.inv(information + (is_slope / mean_variance + 1e-9 / scale).diag())
        mean = mean_covariance @ (white_x.mT @ white_y).sum(0)
        residual = white_y - white_x @ mean
        mean_variance = (mean.square()[:-1, 0] + mean_covariance.diag()[:-1]).mean().clamp(min=1e-12)

        pulls = (white_x.mT @ residual)[..., 0]  # a task's posterior mean is μ + Σ · pull
        leak = (white_x.mT @ (white_x @ mean_covariance @ white_x.mT)).transpose(0, 1).flatten(1)
        excess = pulls.T @ pulls - information + leak @ white_x.flatten(0, 1)
        scatter = covariance + covariance @ excess @ covariance / count
        spreads = scatter.diag()
        target = torch.where(is_slope, (spreads + spreads[:-1].mean()) / 2, spreads).diag()
        covariance = (count * (scatter + scatter.T) / 2 + width * target) / (count + width)

        explained = count * rows - noise * whiten.square().sum()
        squares = noise * (whiten.mT @ residual).square().sum() + explained
        fit = -(residual.square().sum() + 2 * lower.diagonal(0, 1, 2).log().sum()) / 2
        fit = fit + (count * rows - len(labels)) * noise.log() / 2
        noise = (noise * squares / len(labels)).clamp(min=1e-6 * scale)
        if abs(fit - previous) < max(LEAST_GAIN, 2e-5 * len(labels)):
            break
        previous = float(fit)
    return mean[:, 0], covariance, noise
