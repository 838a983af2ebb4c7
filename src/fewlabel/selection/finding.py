"""Looking for the members of one class, however rare."""

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.geometry import on_sphere
from fewlabel.learners.beliefs import ClassBeliefs, TagBeliefs
from fewlabel.selection.outlook import Outlook

RERANKED = 4096


def likely_members(outlook: Outlook, examples: Tensor, number: int | None, eligible: Tensor) -> Tensor:
    """Scores [1, M]: likeness to the class's examples [n, D] and, once it has a rival, the head's log-odds.

    The head alone would be misled early on, when a few other labels stand for all the rest of the pool.
    """
    known = on_sphere(examples)
    centre = F.normalize(known.mean(0), dim=0)
    parts = (on_sphere(part) for part in outlook.vectors[0].split(16_384))
    likeness = torch.cat([part @ centre + (part @ known.T).amax(1) for part in parts])
    scores = (likeness - likeness.mean()) / (likeness.std(correction=0) + 1e-9)
    if number is None:
        return scores[None]
    rows = scores.masked_fill(~eligible[0], -torch.inf).topk(min(RERANKED, len(scores))).indices
    beliefs = outlook.believe(rows[None])
    if isinstance(beliefs, TagBeliefs):
        scores[rows] += beliefs.logits[0, :, number] - beliefs.logits[0, :, number].min()
    elif isinstance(beliefs, ClassBeliefs) and beliefs.seen().sum() > 1 and beliefs.seen()[0, number]:
        logits = beliefs.logits[0]
        odds = logits[:, number] - logits.index_fill(1, rows.new_tensor([number]), -torch.inf).logsumexp(1)
        scores[rows] += odds - odds.min()
    return scores[None]
