"""Free knowledge: class names, descriptions and examples, and the classes of earlier tasks.

Each becomes an example that the head learns from, until labels contradict it or make it needless.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from fewlabel.data.dataset import plain
from fewlabel.data.sources import as_dataset
from fewlabel.errors import FewlabelError
from fewlabel.learners.examples import Examples
from fewlabel.models.pipeline import Pipeline
from fewlabel.models.predictor import Predictor
from fewlabel.models.sample import on_sphere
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
    is_text = set(pipeline.encoder.schema.values()) == {"text"}
    items = [*([words] if is_text and re.search(r"[^\W\d]{3}|[^\x00-\x7f]", words) else []), *examples]
    if is_text:
        items = [item for item in items if item.strip()]
    return pipeline.features(as_dataset(items, pipeline.encoder.schema).inputs) if items else None


@dataclass
class Hints:
    by_class: dict[Any, Tensor] = field(default_factory=dict)  # features [n, ...]

    @classmethod
    def gather(cls, pipeline: Pipeline, classes: dict[Any, list[Any]], priors: Sequence[Predictor]) -> "Hints":
        """With a class list, earlier classes count only where it names them. The first prior to know a name has it."""
        earlier: dict[Any, Tensor] = {}
        for prior in priors:
            if prior.kind != "classes" or not prior.pipeline.same_features_as(pipeline):
                raise FewlabelError(
                    "An earlier predictor can lend its classes only if it has classes, and the same encoder, "
                    "model and head as this task."
                )
            earlier = {
                name: x[:PER_EARLIER_CLASS].to(pipeline.device) for name, x in prior.examples().items()
            } | earlier
        hints = cls()
        for name in classes or earlier:
            own = described(pipeline, name, classes[name]) if classes else None
            if parts := [part for part in (own, earlier.get(name)) if part is not None]:
                hints.by_class[name] = torch.cat(parts)
        return hints

    def trusted(self, loop: Loop, labels: dict[int, Any]) -> dict[Any, Tensor]:
        """The hints that still stand, given the labels of these rows.

        A label speaks for its class's hints if they would have predicted it. It speaks against those
        of another class if the item is among the most typical of that class, and against its own
        class's if the item is less like them than most of the pool is. A near miss says nothing.
        """
        if not labels or not self.by_class:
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


def as_examples(hints: dict[Any, Tensor], numbers: dict[Any, int]) -> Examples | None:
    if not hints:
        return None
    x = torch.cat(list(hints.values()))[None]
    y = torch.tensor([[numbers[name] for name, rows in hints.items() for _ in rows]], device=x.device)
    return Examples(x, y, y >= 0, len(numbers))
