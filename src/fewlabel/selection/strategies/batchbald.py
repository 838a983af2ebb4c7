"""BatchBALD (Kirsch et al., 2019)."""

import numpy as np
import torch
from torch import Tensor

from fewlabel.geometry import on_sphere
from fewlabel.learners.examples import pick
from fewlabel.selection.outlook import Outlook
from fewlabel.selection.picking import drawn, greedy, rows_of, within
from fewlabel.selection.strategies.base import Strategy

MOST_CANDIDATES = 500
MEMBERS = 32
OUTCOMES = 64  # sampled labellings of the batch so far
LOGIT_SPREAD = 4.0


class BatchBald(Strategy):
    """Greedily maximises the mutual information between the batch's labels and the member of an ensemble.

    A member is the head's logits plus a linear function, drawn from the posterior of one that is
    about zero at the labelled items.
    """

    kinds = ("classes",)
    reason = "plausible models disagreed about it"

    def start(self, pool: Tensor, mask: Tensor) -> Tensor:
        return pool

    def pick(self, state: Tensor, outlook: Outlook, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        rows = drawn(eligible, max(MOST_CANDIDATES, n), rng)
        return within(rows, most_informative(_ensemble(state, rows, outlook, rng), rows >= 0, n, rng))


def most_informative(p: Tensor, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
    """[B, n] places among the candidates, given each member's probabilities p [B, members, N, ways]."""
    tasks, members = p.shape[:2]
    noise = torch.special.entr(p).sum(-1).mean(1)
    truths = torch.arange(OUTCOMES, device=p.device) % members  # the member that each labelling is drawn from

    def information(log_weights: Tensor) -> Tensor:
        """I(y; member | the batch's labels so far), by the chain rule the gain in the joint information."""
        mixed = log_weights.softmax(-1) @ p.flatten(2)
        return torch.special.entr(mixed).unflatten(2, p.shape[2:]).sum(-1).mean(1) - noise

    def observe(log_weights: Tensor, place: Tensor) -> Tensor:
        log_p = pick(p.transpose(1, 2), place)[:, 0].clamp(min=1e-30).log()  # [B, members, ways]
        gumbel = torch.from_numpy(rng.gumbel(size=(tasks, OUTCOMES, p.shape[-1]))).to(p)
        return log_weights + pick(log_p.mT, (log_p[:, truths] + gumbel).argmax(-1))

    return greedy(p.new_zeros(tasks, 1, members), information, observe, eligible, n, rng)


def _ensemble(pool: Tensor, rows: Tensor, outlook: Outlook, rng: np.random.Generator) -> Tensor:
    logits, known = outlook.classes(rows).logits, rows_of(outlook.labelled | outlook.pending)
    x = on_sphere(pick(pool, rows))
    centre = x.mean(1, keepdim=True)
    size = (x - centre).square().sum(-1, keepdim=True).mean(1, keepdim=True).clamp(min=1e-3).sqrt()
    x, anchors = (x - centre) / size, (on_sphere(pick(pool, known)) - centre) / size * (known >= 0)[..., None]
    precision = torch.eye(x.shape[-1], device=x.device) + 10 * anchors.mT @ anchors
    draws = torch.from_numpy(rng.standard_normal((len(x), x.shape[-1], MEMBERS * logits.shape[-1]))).to(x)
    weights = torch.linalg.solve_triangular(torch.linalg.cholesky(precision).mT, draws, upper=True)
    shifts = (x @ weights).unflatten(2, (MEMBERS, -1)).transpose(1, 2)
    return (logits[:, None] + LOGIT_SPREAD * shifts).softmax(-1)
