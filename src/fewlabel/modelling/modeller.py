"""From a pool's settings to its model, and from its snapshot to the labels that the model is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import TAGS
from fewlabel.modelling.labels import Labels, Query
from fewlabel.modelling.pool_model import PoolModel
from fewlabel.store.class_lists import classes_of
from fewlabel.store.guessing import guesses_of
from fewlabel.store.pool import Pool
from fewlabel.store.settings import encoder_name


@dataclass(frozen=True)
class Suggestion:
    """A prediction that is shown to the person who labels."""

    label: Any
    confidence: float | None = None  # of a class, or of all the tags together
    spread: float | None = None  # of a number: its standard deviation

    @property
    def doubt(self) -> float:
        return self.spread or 1 - (self.confidence or 0)


@dataclass(frozen=True)
class Modeller:
    """A pool with its model. The model holds the encoded items and no labels, so it outlasts a transaction."""

    pool: Pool
    model: PoolModel
    device: str
    departed: frozenset[str]  # the items that the model has beside the pool's rows
    wanted_copies: Mapping[str, str]  # for items that the filter hides, a copy that it keeps
    built_from: Any

    @classmethod
    def of(cls, pool: Pool, device: str, seed: int, last: "Modeller | None" = None) -> "Modeller":
        """With the last one's model, if that still fits."""
        built_from = pool.kind, replace(pool.setup, campaign={}), tuple(pool.departed()), _guess_state(pool)
        if last is not None and last.built_from == built_from:
            return last.on(pool)
        data, setup = pool.with_departed(), pool.setup
        parts: dict[str, Any] = {
            "model": setup.model or None,
            "priors": list(filter(None, setup.priors)),
            "policy": setup.policy or None,
            "head": setup.head or "auto",
        } | dict(pool.instances)
        brings_an_encoder = parts["model"] or parts["priors"]
        model = PoolModel(
            data,
            kind=pool.kind,
            classes={task: classes_of(setup.classes, task) for task in pool.all_tasks},
            encoder=setup.encoder or None if brings_an_encoder else encoder_name(setup, data.inputs.schema),
            image_size=setup.image_size,
            separate=bool(setup.separate),
            guesses=guesses_of(pool),
            task_column=pool.layout.task or "task",
            device=device,
            seed=seed + len(pool.snapshot.asked),
            **parts,
        )
        return cls(pool, model, device, frozenset(data.ids[len(pool.data) :]), _wanted_copies(pool), built_from)

    def on(self, pool: Pool) -> "Modeller":
        """The same model, with a later state of the pool."""
        return replace(self, pool=pool)

    def labels(self) -> Labels:
        pool, snapshot = self.pool, self.pool.snapshot
        given = {item: label for item, label in pool.labels().items() if item in pool.row_of or item in self.departed}
        audited = {item: weight for item, weight in snapshot.audited.items() if item in given}
        pending, skipped = (frozenset(pool.row_of.keys() & items) for items in (snapshot.pending, snapshot.skipped))
        unknown = {item: tags for item, tags in pool.unknown_tags().items() if item in given}
        return Labels(given, pending, skipped, audited, unknown)

    def labels_for_asking(self) -> Labels:
        """What the filter hides is not on offer, as if it were skipped. Pass the model's choices through `offered`."""
        labels = self.labels()
        hidden = set(self.pool.data.ids[~self.pool.wanted]) - labels.given.keys() - self.wanted_copies.keys()
        return replace(labels, skipped=frozenset({*labels.skipped, *hidden}))

    def offered(self, queries: Sequence[Query]) -> list[Query]:
        """To the model, copies are one item. The person gets the one that the filter keeps."""
        return [replace(query, item=self.wanted_copies.get(query.item, query.item)) for query in queries]

    def predictor(self) -> Any:
        return self.model.predictor(self.labels())

    def held_out(self) -> Dataset:
        """The items that get a prediction and have no label, or if there are none, those that have one."""
        labels, data = self.labels(), self.pool.data
        predicted = np.zeros(len(data), dtype=bool)
        for task, rows in data.rows_by_task().items():
            family = self.model.family(labels, task)
            predicted[rows] = family.model.can_predict(family.labels)
        unlabelled = predicted & [item not in labels.given for item in data.ids]
        return data.take(unlabelled if unlabelled.any() else predicted)

    def suggestions(self, items: Sequence[str]) -> dict[str, Suggestion]:
        """None until a task has two classes to choose between, or two numbers to go by."""
        pool, found = self.pool, dict[str, Suggestion]()
        for task, made in self.model.predict(self.labels(), items).items() if items else ():
            labels = made.label.tolist()
            if pool.kind == TAGS:
                assert made.confidence is not None
                tags = zip(made.ids, map(tuple, labels), made.confidence.tolist(), strict=True)
                found |= {item: Suggestion(label, confidence) for item, label, confidence in tags if len(made.classes)}
            elif made.probabilities is not None and (made.probabilities.max(0) > 0).sum() > 1:
                found |= zip(made.ids, map(Suggestion, labels, made.probabilities.max(1).tolist()), strict=True)
            elif made.probabilities is None and (
                pool.labelled(task) > 1 or pool.setup.model or "model" in pool.instances
            ):
                spreads = [0.0] * len(labels) if made.spread is None else made.spread.tolist()
                found |= {i: Suggestion(y, spread=s) for i, y, s in zip(made.ids, labels, spreads, strict=True)}
        return found


def _guess_state(pool: Pool) -> Any:
    """What changes when the stored guesses, or their classes' names, do."""
    return (len(pool.snapshot.guesses), len(pool.snapshot.renames)) if pool.snapshot.guesses else None


def _wanted_copies(pool: Pool) -> dict[str, str]:
    if pool.wanted.all():
        return {}
    ids, codes = pool.data.ids, pool.data.copies(pool.kind)
    kept = dict(zip(codes[pool.wanted].tolist(), ids[pool.wanted], strict=True))
    return {item: kept[code] for item, code in zip(ids[~pool.wanted], codes[~pool.wanted], strict=True) if code in kept}
