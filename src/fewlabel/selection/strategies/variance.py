"""Variance reduction: the labels that leave the least doubt about the rest of the pool."""

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.episodes import NO_ROW
from fewlabel.learners.beliefs import NumberBeliefs
from fewlabel.learners.examples import pick
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import best, drawn, greedy, rows_of, within
from fewlabel.selection.strategies.base import Strategy

SCANNED, SHORTLISTED = 4096, 200  # items that are looked at, and the weightiest of them that are compared
MOST_AT_ONCE = 50  # a larger batch is picked in parts, each from candidates of its own
MOST_PENDING = 200  # that a batch takes account of


class Variance(Strategy):
    """c* = argmax Σᵢ wᵢ · cov(i, c)² / (var(c) + noise): the fall in the pool's total predictive variance."""

    kinds = ("number",)
    reason = "its label most reduces the error expected over the pool"

    def start(self, pool: Tensor, mask: Tensor) -> Tensor:
        return mask

    def pick(self, state: Tensor, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        if outlook.fits().default:
            return by_process(outlook, eligible, n, rng)

        def reduction(beliefs: NumberBeliefs) -> Tensor:
            assert beliefs.factor is not None
            factor = beliefs.factor * state[..., None]
            return (factor @ (factor.mT @ factor) * factor).sum(-1) / beliefs.variance()

        beliefs = outlook.numbers()
        for pending in rows_of(outlook.pending).T:
            beliefs = beliefs.expecting(pending)
        return greedy(beliefs, reduction, lambda beliefs, rows: beliefs.expecting(rows[:, 0]), eligible, n, rng)


def by_process(outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
    """[B, n] rows, by the covariance of a Gaussian process. An item weighs as much as an error about it would."""
    fits, parts = outlook.fits(), -(-n // MOST_AT_ONCE)
    scanned = drawn(eligible, max(SCANNED, 8 * n), rng)
    stakes = torch.from_numpy(np.array([made.stakes() for made in fits.distributions(scanned)], np.float32)).to(
        eligible.device
    )
    # For classes only the doubtful items matter; for numbers all do.
    ranking = stakes if outlook.kind.has_classes else torch.zeros_like(stakes)
    places = best(ranking, scanned >= 0, min(SHORTLISTED * parts, scanned.shape[1]), rng)
    shortlists, worth = within(scanned, places).cpu().numpy(), pick(stakes, places).cpu().numpy()
    picks = torch.full((len(eligible), n), NO_ROW)
    for pool, (head, features) in enumerate(fits.default):
        real, chosen = shortlists[pool] != NO_ROW, list[int]()
        pending = outlook.pending[pool].nonzero()[:, 0].tolist()
        for part in range(parts):
            rows, weights = shortlists[pool][real][part::parts], worth[pool][real][part::parts]
            taken = (pending + chosen)[-MOST_PENDING:]
            if len(rows):
                covariance = head.regression.covariance(features[[*taken, *rows]])
                count = min(len(range(part, n, parts)), len(rows))
                chosen += rows[most_reducing(covariance, head.regression.noise, weights, count)].tolist()
        picks[pool, : len(chosen)] = torch.tensor(chosen, dtype=torch.long)
    return picks.to(eligible.device)


def most_reducing(covariance: np.ndarray, noise: float, weights: np.ndarray, n: int) -> list[int]:
    """Places among the last items of the covariance, which have the weights. Those before them are pending."""

    def given(covariance: np.ndarray, place: int) -> np.ndarray:
        return covariance - np.outer(covariance[place], covariance[place] / (covariance[place, place] + noise))

    for _ in range(len(covariance) - len(weights)):
        covariance = given(covariance, 0)[1:, 1:]
    places: list[int] = []
    for _ in range(n):
        # Its own weight counts again, or an outlier that is barely in doubt would win by its variance alone.
        reduction = weights * (weights @ np.square(covariance)) / (covariance.diagonal() + noise)
        reduction[places] = -1
        # Candidates come in random order, and those that differ only by rounding error tie.
        places.append(int(np.argmax(reduction >= reduction.max() * (1 - 1e-4))))
        covariance = given(covariance, places[-1])
    return places
