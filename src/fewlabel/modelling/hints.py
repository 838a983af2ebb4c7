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
from fewlabel.data.kinds import Kind
from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError
from fewlabel.features.items import NEW_TASK, Features
from fewlabel.geometry import on_sphere
from fewlabel.models.fitting import FittedModel
from fewlabel.models.labelled import Labelled
from fewlabel.models.pipeline import Pipeline

PER_EARLIER_CLASS = 8
ENOUGH_LABELS = 10  # of a class, after which its hints are dropped
TYPICAL_ITEMS = 2048
TASKS_OF_A_PRIOR = 100_000  # at most, so that their numbers differ from the next one's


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
    pipeline: Pipeline
    kind: Kind
    sources: int  # of guesses, which a hint has none of
    by_class: dict[Any, Tensor] = field(default_factory=dict)  # features [n, ...]
    earlier: list[tuple[Features, list[Any]]] = field(default_factory=list)  # other tasks' items and labels

    @classmethod
    def gather(
        cls,
        pipeline: Pipeline,
        kind: Kind,
        classes: Mapping[Any, list[Any]],
        priors: Sequence[FittedModel],
        sources: int,
    ) -> "Hints":
        """With a class list, earlier classes count only where it names them."""
        hints, lent = cls(pipeline, kind, sources), dict[Any, Tensor]()
        for number, prior in enumerate(priors):
            can_lend = prior.kind == kind and (kind.has_classes or pipeline.views is not None)
            if not can_lend or not prior.pipeline.same_features_as(pipeline):
                raise FewlabelError(
                    "An earlier predictor can lend its labels only if they are of this task's kind, and it has the "
                    "same encoder, columns, model and head."
                )
            if pipeline.views is not None:
                hints.earlier.append(as_other_tasks(prior, number, pipeline, classes, sources))
                continue
            for place, name in enumerate(prior.classes):  # the first to know a name has it
                if len(x := prior.examples.features[prior.examples.y == place].values):
                    lent.setdefault(name, x[:PER_EARLIER_CLASS].to(pipeline.device))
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

    def after(self, labelled: Labelled, vectors: Tensor, labels: dict[int, Any]) -> Labelled:
        """The labels of these rows of the pool's `vectors`, followed by what else the head learns from."""
        for features, given in self.earlier:
            labelled = labelled.joined(Labelled(features, self.kind.targets(given, labelled.classes), labelled.classes))
        if not (trusted := self.trusted(vectors, labels)):
            return labelled
        y = self.kind.targets((self.kind.of_name(name) for name, x in trusted.items() for _ in x), labelled.classes)
        features = Features.of(torch.cat(list(trusted.values())), NEW_TASK, self.sources)
        return labelled.joined(Labelled(features, y, labelled.classes, hints=len(y)))

    def trusted(self, vectors: Tensor, labels: dict[int, Any]) -> dict[Any, Tensor]:
        """The hints that still stand, given the labels of these rows.

        A label speaks for its class's hints if they would have predicted it. It speaks against those
        of another class if the item is among the most typical of that class, and against its own
        class's if the item is less like them than most of the pool is. A near miss says nothing.
        """
        if not labels or not self.by_class or self.kind.several:  # the head for tags weighs its hints itself
            return self.by_class
        names = list(self.by_class)
        hints = [on_sphere(self.pipeline.vectors(x[None])[0]) for x in self.by_class.values()]

        def likeness(items: Tensor) -> Tensor:
            unit = on_sphere(items)
            return torch.stack([(unit @ of_class.T).amax(1) for of_class in hints], 1)

        pool = likeness(vectors[:: len(vectors) // TYPICAL_ITEMS + 1])
        members = pool == pool.amax(1, keepdim=True)
        typical, ordinary = pool.masked_fill(~members, torch.nan).nanmedian(0).values, pool.median(0).values
        labelled = likeness(vectors[list(labels)])
        own = torch.tensor([[label == name for name in names] for label in labels.values()], device=pool.device)
        predicted = labelled == labelled.amax(1, keepdim=True)
        misled = predicted & ~own & (labelled >= typical)
        against = misled | (own & ~predicted & ((labelled < ordinary) | misled.any(1, keepdim=True)))
        stands = (2 * against.sum(0) <= (own & predicted).sum(0)) & (own.sum(0) < ENOUGH_LABELS)
        return {name: self.by_class[name] for name, keep in zip(names, stands, strict=True) if keep}


def as_other_tasks(
    prior: FittedModel, number: int, pipeline: Pipeline, classes: Mapping[Any, list[Any]], sources: int
) -> tuple[Features, list[Any]]:
    """An earlier predictor's examples as this pipeline's rows, under task numbers that none of the pool's has."""
    assert prior.pipeline.views is not None and pipeline.views is not None
    theirs, labels = prior.examples.features, prior.kind.labels(prior.examples.y, prior.classes)
    kept = [not classes or all(name in classes for name in prior.kind.names(label)) for label in labels]
    # The room for words depends on the pool, and a negative padding cuts.
    views = zip(prior.pipeline.views.layout.views, pipeline.views.layout.views, strict=True)
    values = torch.cat([F.pad(theirs.values[:, old.span], (0, new.width - old.width)) for old, new in views], 1)
    task = NEW_TASK - 1 - number * TASKS_OF_A_PRIOR - np.unique(theirs.task, return_inverse=True)[1]
    return Features.of(values.to(pipeline.device), task, sources)[np.flatnonzero(kept)], list(compress(labels, kept))
