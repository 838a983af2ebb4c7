"""What every strategy is."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import Kind
from fewlabel.data.episodes import NO_ROW
from fewlabel.learners.beliefs import Beliefs


class Strategy:
    """Chooses items from a batch of pools. It sees the head's beliefs and never a label.

    Its state is a value: `start` builds it, `update` returns a new one, and `pick` leaves it alone.
    A strategy that only ranks items defines `score`; one whose picks affect each other defines `pick`.
    """

    kinds: ClassVar[tuple[Kind, ...]] = ("classes", "number")
    reason: ClassVar[str]  # why an item was asked for, as the label store records it

    def start(self, pool: Tensor, mask: Tensor) -> Any:
        """The state for pools [B, M, D], with mask [B, M] false on padding."""
        return None

    def update(self, state: Any, picked: Tensor) -> Any:
        """The state once rows [B, n] are taken. NO_ROW is padding."""
        return state

    def score(self, state: Any, beliefs: Beliefs) -> Tensor:
        """[B, M], higher for items more worth labelling."""
        raise NotImplementedError

    def pick(self, state: Any, beliefs: Beliefs, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        """[B, n] distinct eligible rows, best first, and NO_ROW where a pool runs out."""
        return best(self.score(state, beliefs), eligible, n, rng)

    def explain(self, state: Any, beliefs: Beliefs) -> str:
        return self.reason


class Greedy(Strategy):
    """Picks one item at a time, and scores again as if it were taken."""

    def pick(self, state: Any, beliefs: Beliefs, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
        picks = [best(self.score(state, beliefs), eligible, 1, rng)]
        while len(picks) < n:
            state, beliefs = self.update(state, picks[-1]), self.anticipate(beliefs, picks[-1])
            eligible = eligible & ~marked(picks[-1], eligible.shape[1])
            picks.append(best(self.score(state, beliefs), eligible, 1, rng))
        return torch.cat(picks, 1)

    def anticipate(self, beliefs: Beliefs, picked: Tensor) -> Beliefs:
        """What can be said of the beliefs before the label of row [B, 1] arrives."""
        return beliefs


def best(scores: Tensor, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
    """The n eligible rows that score highest. Ties fall at random, so that file order never decides."""
    tasks, size = scores.shape
    order = torch.from_numpy(rng.permuted(np.tile(np.arange(size), (tasks, 1)), axis=1)).to(scores.device)
    # Scores that differ only by rounding error are ties too.
    mantissa, exponent = scores.nan_to_num().frexp()
    scores = torch.ldexp((mantissa * 2**16).round() / 2**16, exponent)
    top = scores.masked_fill(~eligible, -torch.inf).gather(1, order).topk(min(n, size))
    rows = order.gather(1, top.indices).masked_fill(top.values == -torch.inf, NO_ROW)
    return torch.nn.functional.pad(rows, (0, n - rows.shape[1]), value=NO_ROW)


def marked(rows: Tensor, size: int) -> Tensor:
    """[B, size], true at rows [B, n]."""
    marks = torch.zeros(len(rows), size + 1, dtype=torch.bool, device=rows.device)
    return marks.scatter_(1, rows % (size + 1), True)[:, :size]
