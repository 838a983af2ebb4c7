"""The items of a family that are on offer, and the request for one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import torch

from fewlabel.modelling.family import Family
from fewlabel.selection.outlook import Fits, Outlook
from fewlabel.selection.picker import Picker
from fewlabel.store.database import Event


@dataclass(frozen=True)
class Query:
    """An item to ask for."""

    item: Any
    reason: str
    weight: float | None = None  # how many times it counts, if it was drawn by chance
    facts: Mapping[str, Any] = field(default_factory=dict)  # its chance, and what the model predicts for it

    def event(self, who: str = "", tab: str = "") -> Event:
        return Event(self.item, "asked", None, who, self.reason, weight=self.weight, tab=tab, facts=self.facts)


class Offer:
    """Where a family's items stand during a request, as marks [1, M] on its rows."""

    def __init__(self, family: Family, asked: Iterable[Any]) -> None:
        pool, labels, ledger = family.pool, family.labels, family.ledger
        self.family = family
        self.labelled = self.marks(family.rows)
        self.pending = (
            self.marks([pool.row_of[i] for i in (*labels.pending, *asked) if i in pool.row_of]) & ~self.labelled
        )
        self.skipped = self.marks([pool.row_of[item] for item in labels.skipped if item in pool.row_of])
        self.count = int((self.labelled | self.pending).sum()) + sum(len(y) for _, y in pool.hints.earlier)
        self.copies = pool.picker.copies[0].cpu().numpy()
        self.wanted = (
            np.ones(len(pool.data), bool) if ledger.wanted.all() else np.array([*map(ledger.is_wanted, pool.data.ids)])
        )

    @property
    def taken(self) -> torch.Tensor:
        return self.labelled | self.pending | self.skipped

    def marks(self, rows: Any) -> torch.Tensor:
        pool = self.family.pool
        marks = torch.zeros(1, len(pool.data), dtype=torch.bool, device=pool.pipeline.device)
        marks[0, np.array(rows, dtype=int)] = True
        return marks

    def eligible(self) -> torch.Tensor:
        """To the model copies are one item, which is on offer if the filter keeps any of them."""
        eligible = self.family.pool.picker.eligible(self.taken)
        return (
            eligible
            if self.wanted.all()
            else eligible & self.marks(np.flatnonzero(np.isin(self.copies, self.copies[self.wanted])))
        )

    def frame(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that chance can draw, and how many items each stands for. A table's equal rows count apart."""
        if self.family.pool.data.inputs.is_table:
            frame = rows[(self.wanted & ~self.taken[0].cpu().numpy())[rows]]
            return frame, np.ones(len(frame))
        frame = rows[self.eligible()[0].cpu().numpy()[rows]]
        return frame, np.bincount(self.copies, self.wanted)[self.copies[frame]]

    def picker(self, part: Any) -> Picker:
        whole = self.family.pool.picker
        return whole if isinstance(part, slice) else Picker(whole.vectors[:, part], whole.originals[:, part])

    def outlook(self, part: Any) -> Outlook:
        """On some of the rows. It believes what the family has learned from all."""
        family, pool = self.family, self.family.pool
        y = torch.zeros((len(pool.data), *family.y.shape[1:]), dtype=torch.from_numpy(family.y).dtype)
        y[family.rows] = torch.from_numpy(family.y)
        fits = cache(lambda: Fits.of(family.head, pool.features[part]))
        known = self.labelled[:, part], y[part][None].to(pool.pipeline.device), self.pending[:, part]
        return Outlook(family.kind, fits, pool.picker.vectors[:, part], *known, bool(pool.listed), pool.pipeline.policy)

    def queries(self, rows: np.ndarray, reason: str) -> list[Query]:
        """These rows become pending. Of copies, the person gets one that the filter keeps."""
        self.pending, self.count = self.pending | self.marks(rows), self.count + len(rows)
        kept = [row if self.wanted[row] else np.argmax(self.wanted & (self.copies == self.copies[row])) for row in rows]
        return [Query(self.family.pool.data.ids[row], reason) for row in kept]
