"""Free knowledge: class names, descriptions and examples, and the classes of earlier tasks.

A name or an example counts as a label, until labels contradict it or make it needless. An earlier task's labels count
as those of another task of the same family where the head can weigh that, and else as examples too.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.data.columns import Column, ColumnType, objects, plain
from fewlabel.data.inputs import Inputs
from fewlabel.data.kinds import CLASSES, Kind
from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.geometry import on_sphere
from fewlabel.learners.examples import Examples
from fewlabel.models.pipeline import NEW_TASK, Pipeline
from fewlabel.models.predictor import MOST_EXAMPLES, Predictor
from fewlabel.selection.loop import Loop

PER_EARLIER_CLASS = 8
ENOUGH_LABELS = 10  # of a class, after which its hints are dropped
TYPICAL_ITEMS = 2048


def class_examples(classes: Iterable[Any] | None) -> dict[Any, list[Any]]:
    """Names, or a mapping from names to a description or a list of examples, as one form."""
    if isinstance(classes, str):
        raise FewlabelError("classes must be a list of names, not one string.")
    given = classes if isinstance(classes, Mapping) else dict.fromkeys(() if classes is None else classes)
    return {
        plain(name): [known] if isinstance(known, str) else [] if known is None else list(known)
        for name, known in given.items()
    }


def described(pipeline: Pipeline, name: Any, examples: Sequence[Any]) -> Tensor | None:
    """Features of a class's examples. For texts its name is one too, unless it is only a code."""
    words = re.sub(r"[_\-/.]+|(?<=[a-z])(?=[A-Z])", " ", str(name)).strip()
    is_text = set(pipeline.encoder.sources) == {"text"}
    items = [*([words] if is_text and re.search(r"[^\W\d]{3}|[^\x00-\x7f]", words) else []), *examples]
    if is_text:
        items = [item for item in items if item.strip()]
        return pipeline.features(_as_texts(items, pipeline.encoder)) if items else None
    if "image" not in pipeline.encoder.sources:  # words say nothing of a table's row
        items = [item for item in items if not isinstance(item, str)]
    encoder = pipeline.encoder
    return pipeline.features(as_dataset(items, encoder.schema, encoder.styles).inputs) if items else None


def _as_texts(texts: list[str], encoder: Encoder) -> Inputs:
    """Items with these texts in each column of text, and nothing in the others."""

    def column(name: str, type: ColumnType) -> Column:
        if type in ("text", "category"):
            return Column(type, objects(text * (type == "text") for text in texts))
        width = [len(encoder.descriptions[name]["mean"])] if type == "vector" else []
        return Column(type, np.full([len(texts), *width], np.nan))

    return Inputs({name: column(name, type) for name, type in encoder.schema.items()})


@dataclass
class Hints:
    by_class: dict[Any, Tensor] = field(default_factory=dict)  # features [n, ...]
    earlier: list[tuple[Tensor, list[Any]]] = field(default_factory=list)  # other tasks' features and labels
    kind: Kind = CLASSES

    @classmethod
    def gather(
        cls, pipeline: Pipeline, kind: Kind, classes: Mapping[Any, list[Any]], priors: Sequence[Predictor]
    ) -> "Hints":
        """With a class list, earlier classes count only where it names them."""
        hints, lent = cls(kind=kind), dict[Any, Tensor]()
        for number, prior in enumerate(priors):
            can_lend = prior.kind == kind and (kind.has_classes or pipeline.task is not None)
            if not can_lend or not prior.pipeline.same_features_as(pipeline):
                raise FewlabelError(
                    "An earlier predictor can lend its labels only if they are of this task's kind, and it has the "
                    "same encoder, columns, model and head."
                )
            if pipeline.task is None:  # the first to know a name has it
                lent = {name: x[:PER_EARLIER_CLASS].to(pipeline.device) for name, x in prior.examples().items()} | lent
            else:
                hints.earlier.append(_as_other_tasks(prior, number, pipeline, classes))
        for name in classes or lent:
            own = described(pipeline, name, classes[name]) if classes else None
            if parts := [part for part in (own, lent.get(name)) if part is not None]:
                hints.by_class[name] = torch.cat(parts)
        return hints

    def __bool__(self) -> bool:
        return bool(self.by_class or any(labels for _, labels in self.earlier))

    @property
    def classes(self) -> set[Any]:
        return {*self.by_class, *(name for _, labels in self.earlier for y in labels for name in self.kind.names(y))}

    def examples(self, loop: Loop, labels: dict[int, Any], classes: list[Any]) -> Examples | None:
        """What the head learns from beside the labels of these rows."""
        trusted = self.trusted(loop, labels)
        parts = self.earlier + [(x, [self.kind.of_name(name)] * len(x)) for name, x in trusted.items()]
        if not any(given for _, given in parts):
            return None
        x = torch.cat([x for x, _ in parts])[None]
        y = torch.from_numpy(self.kind.targets((y for _, given in parts for y in given), classes))[None].to(x.device)
        return Examples(
            x,
            y,
            torch.ones(x.shape[:2], dtype=torch.bool, device=x.device),
            len(classes),
            sum(map(len, trusted.values())),
        )

    def trusted(self, loop: Loop, labels: dict[int, Any]) -> dict[Any, Tensor]:
        """The hints that still stand, given the labels of these rows.

        A label speaks for its class's hints if they would have predicted it. It speaks against those
        of another class if the item is among the most typical of that class, and against its own
        class's if the item is less like them than most of the pool is. A near miss says nothing.
        """
        if not labels or not self.by_class or self.kind != CLASSES:  # the head for tags weighs its hints itself
            return self.by_class
        names = list(self.by_class)
        hints = [self._vectors(loop, features) for features in self.by_class.values()]

        def likeness(vectors: Tensor) -> Tensor:
            unit = on_sphere(vectors)
            return torch.stack([(unit @ of_class.T).amax(1) for of_class in hints], 1)

        pool = likeness(loop.vectors[0, :: loop.mask.shape[1] // TYPICAL_ITEMS + 1])
        members = pool == pool.amax(1, keepdim=True)
        typical, ordinary = pool.masked_fill(~members, torch.nan).nanmedian(0).values, pool.median(0).values
        labelled = likeness(loop.vectors[0, list(labels)])
        own = torch.tensor([[label == name for name in names] for label in labels.values()], device=pool.device)
        predicted = labelled == labelled.amax(1, keepdim=True)
        misled = predicted & ~own & (labelled >= typical)
        against = misled | (own & ~predicted & ((labelled < ordinary) | misled.any(1, keepdim=True)))
        stands = (2 * against.sum(0) <= (own & predicted).sum(0)) & (own.sum(0) < ENOUGH_LABELS)
        return {name: self.by_class[name] for name, keep in zip(names, stands, strict=True) if keep}

    @staticmethod
    def _vectors(loop: Loop, features: Tensor) -> Tensor:
        return on_sphere(loop.pipeline.vectors(features[None])[0])


def _as_other_tasks(
    prior: Predictor, number: int, pipeline: Pipeline, classes: Mapping[Any, list[Any]]
) -> tuple[Tensor, list[Any]]:
    """An earlier predictor's examples as this pipeline's rows, under task numbers that none of the pool's has."""
    assert prior.pipeline.views is not None and pipeline.views is not None
    x, y = (prior._examples[name].to(pipeline.device) for name in ("x", "y"))
    labels = prior.kind.labels(y.cpu().numpy(), prior.classes_.tolist())
    kept = [not classes or all(name in classes for name in prior.kind.names(label)) for label in labels]
    tasks = torch.zeros_like(x[:, -1]) if prior.pipeline.task is None else x[:, -1].unique(return_inverse=True)[1]
    # The room for words depends on the pool, and a negative padding cuts.
    views = zip(prior.pipeline.views.layout.views, pipeline.views.layout.views, strict=True)
    parts = [F.pad(x[:, theirs.span], (0, ours.width - theirs.width)) for theirs, ours in views]
    no_guesses = x.new_full((len(x), pipeline.guess_sources), torch.nan)
    rows = torch.cat([*parts, no_guesses, (NEW_TASK - 1 - number * MOST_EXAMPLES - tasks)[:, None]], 1)
    return rows[torch.tensor(kept, dtype=torch.bool)], list(compress(labels, kept))
