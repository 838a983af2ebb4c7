"""Turning scores into picks. Ties and pools that run out are handled here, for every strategy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.episodes import NO_ROW


def best(scores: Tensor, eligible: Tensor, n: int, rng: np.random.Generator) -> Tensor:
    """The n eligible rows that score highest. Ties fall at random, so that file order never decides."""
    tasks, size = scores.shape
    order = torch.from_numpy(rng.permuted(np.tile(np.arange(size), (tasks, 1)), axis=1)).to(scores.device)
    # Scores that differ only by rounding error are ties too.
    mantissa, exponent = scores.nan_to_num().frexp()
    scores = torch.ldexp((mantissa * 2**18).round() / 2**18, exponent)
    top = scores.masked_fill(~eligible, -torch.inf).gather(1, order).topk(min(n, size))
    rows = order.gather(1, top.indices).masked_fill(top.values == -torch.inf, NO_ROW)
    return torch.nn.functional.pad(rows, (0, n - rows.shape[1]), value=NO_ROW)


def greedy(
    state: Any,
    score: Callable[[Any], Tensor],
    update: Callable[[Any, Tensor], Any],
    eligible: Tensor,
    n: int,
    rng: np.random.Generator,
) -> Tensor:
    """Pick the best row, update the state as if it were taken, and score again, n times."""
    picks = [best(score(state), eligible, 1, rng)]
    while len(picks) < n and (picks[-1] != NO_ROW).any():
        state = update(state, picks[-1])
        eligible = eligible & ~marked(picks[-1], eligible.shape[1])
        picks.append(best(score(state), eligible, 1, rng))
    return torch.nn.functional.pad(torch.cat(picks, 1), (0, n - len(picks)), value=NO_ROW)


def marked(rows: Tensor, size: int) -> Tensor:
    """[B, size], true at rows [B, n]."""
    marks = torch.zeros(len(rows), size + 1, dtype=torch.bool, device=rows.device)
    return marks.scatter_(1, rows % (size + 1), True)[:, :size]


def rows_of(marks: Tensor) -> Tensor:
    """[B, n] positions of the true entries of [B, M], padded with NO_ROW."""
    task, position = marks.nonzero().T
    counts = marks.sum(1)
    rows = torch.full((len(marks), int(counts.max())), NO_ROW, device=marks.device)
    rows[task, torch.arange(len(task), device=marks.device) - (counts.cumsum(0) - counts)[task]] = position
    return rows


def within(shortlist: Tensor, places: Tensor) -> Tensor:
    """The pool's rows for places [B, n] in a shortlist [B, N]."""
    return shortlist.gather(1, places.clamp(min=0)).masked_fill(places == NO_ROW, NO_ROW)


def drawn(eligible: Tensor, most: int, rng: np.random.Generator) -> Tensor:
    """[B, N], up to `most` eligible rows at random."""
    return best(
        torch.zeros_like(eligible, dtype=torch.float32), eligible, max(min(most, int(eligible.sum(1).max())), 1), rng
    )
