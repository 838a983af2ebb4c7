"""Heads that need no training. To add one, write a file like centroid.py and name its class here."""

from fewlabel.data.kinds import as_kind
from fewlabel.errors import FewlabelError, require_choice
from fewlabel.models.heads.base import Head
from fewlabel.models.heads.centroid import Centroid
from fewlabel.models.heads.ensemble import Ensemble
from fewlabel.models.heads.fitted import ViewHead
from fewlabel.models.heads.linear import BayesianLinear
from fewlabel.models.heads.pool import PoolHead
from fewlabel.models.heads.process import ProcessHead
from fewlabel.models.heads.tags import TagHead

HEADS: dict[str, type[Head] | type[ViewHead]] = {
    "pool": PoolHead,
    "centroid": Centroid,
    "linear": BayesianLinear,
    "ensemble": Ensemble,
    "process": ProcessHead,
    "tags": TagHead,
}
VECTOR_HEADS = {"classes": "pool", "number": "linear"}  # the defaults where an item is one vector, as a learner's is


def check_head(head: str | Head, kind: str | None) -> None:
    """Refuse an unknown name, and a head for another kind of label."""
    if isinstance(head, str):
        require_choice("head", head, ["auto", "model", *HEADS])
    known = HEADS.get(head) if isinstance(head, str) else head
    if kind is not None and known is not None and as_kind(kind).form not in known.kinds:
        name = head if isinstance(head, str) else type(head).__name__
        raise FewlabelError(f"The head {name} is not for {kind}. Leave out the head (head=, or --head).")
