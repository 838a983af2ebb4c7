"""The candidates for a batch, and how much of the pool each would cover. Only that changes as the batch is picked."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fewlabel.learners.beliefs import ClassBeliefs
from fewlabel.learners.examples import pick
from fewlabel.policy.candidate_features import CandidateFeatures, LabelledRows
from fewlabel.policy.feature_names import EMPHASES, SCALES
from fewlabel.policy.networks import Signals
from fewlabel.policy.pool_kernels import PoolKernels


@dataclass(frozen=True)
class Candidates:
    rows: Tensor  # [B, N] the pool's sample, and for a large pool a shortlist after it
    open: Tensor  # [B, N] eligible
    kernels: Tensor  # [B, SCALES, N, L]
    emphases: Tensor  # [B, L, EMPHASES]
    by_labels: Tensor  # [B, SCALES, L] how well each sampled item is covered
    by_taken: Tensor  # the same with pending items
    pending: Tensor  # [B, 1]
    fixed: Signals  # those that pending items leave alone

    @classmethod
    def of(
        cls,
        pool: PoolKernels,
        rows: Tensor,
        eligible: Tensor,
        beliefs: ClassBeliefs,
        labelled: LabelledRows,
        pending: Tensor,
    ) -> "Candidates":
        """`beliefs` are about the `rows`, and `pending` [B, n] are rows too."""
        kernels, shortlist = pool.kernels, rows[:, pool.graph.rows.shape[1] :]
        if shortlist.numel():
            kernels = torch.cat([kernels, pool.of_rows(shortlist)], 2)
        described = CandidateFeatures(pool, rows, kernels, beliefs, labelled)
        by_labels = pool.cover(labelled.rows)
        return cls(
            rows=rows,
            open=pick(eligible, rows) & (rows >= 0),
            kernels=kernels,
            emphases=described.emphases(),
            by_labels=by_labels,
            by_taken=by_labels.maximum(pool.cover(pending)),
            pending=(pending >= 0).sum(1, keepdim=True),
            fixed=described.features(),
        )

    def after(self, place: Tensor) -> "Candidates":
        """Once the candidate at place [B, 1] is pending."""
        added = pick(self.kernels.transpose(1, 2), place)[:, 0]
        return replace(self, by_taken=self.by_taken.maximum(added), pending=self.pending + 1)

    def features(self) -> Signals:
        return self.fixed | self._gains() | self._cover() | {"pending": self.pending.log1p().clamp(max=3)}

    def _gains(self) -> Signals:
        """What taking each candidate would add to the pool's coverage."""
        covered, emphases = self.by_taken[:, :, None], self.emphases[:, None]
        gains = torch.cat([(part - covered).clamp_(min=0) @ emphases for part in self.kernels.split(128, 2)], 2)
        most = (gains * self.open[:, None, :, None]).amax(2, keepdim=True)
        forms = {"gain": 2 * gains / (most + 1e-9), "log_gain": (gains + 1e-5).log() / 2 + 3}
        return {
            f"{form}_{scale}_{emphasis}": values[:, s, :, e]
            for form, values in forms.items()
            for s, scale in enumerate(SCALES)
            for e, emphasis in enumerate(EMPHASES)
        }

    def _cover(self) -> Signals:
        """How well each candidate's surroundings are covered by labels, and by pending items."""
        covers = torch.stack([torch.ones_like(self.by_labels), self.by_labels, self.by_taken - self.by_labels], 3)
        whole, by_labels, by_pending = (self.kernels @ covers).unbind(3)
        return {
            f"{taken}_cover_{scale}": 3 * cover[:, s] / whole[:, s].clamp(min=1e-6)
            for taken, cover in (("label", by_labels), ("pending", by_pending))
            for s, scale in enumerate(SCALES)
        }


def untouched(features: Signals) -> Tensor:
    """[B, N], true amid a sizeable region that nothing taken covers, even under the broad kernel."""
    gain = (2 * features["log_gain_broad_all"] - 6).exp()
    covered = (features["label_cover_broad"] + features["pending_cover_broad"]) / 3
    return (gain > 0.02) & (covered < 0.1)
