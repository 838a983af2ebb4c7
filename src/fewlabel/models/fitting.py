"""A head that is fitted and calibrated, with all that it needs to predict for raw items."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from fewlabel.data.dataset import Dataset
from fewlabel.data.kinds import Kind
from fewlabel.data.kinds.distribution import Distribution, Rule
from fewlabel.errors import FewlabelError
from fewlabel.features.items import NEW_TASK, Features
from fewlabel.models.heads.fitted import FittedHead
from fewlabel.models.heads.guessed import GuessedHead
from fewlabel.models.labelled import Labelled
from fewlabel.models.novelty import Novelty
from fewlabel.models.pipeline import Pipeline
from fewlabel.models.predictions import Predictions

MOST_EXAMPLES = 2000


@dataclass(frozen=True)
class FittedModel:
    """Of one task, or of several that learned together."""

    pipeline: Pipeline
    kind: Kind
    head: FittedHead
    examples: Labelled  # for novelty, and for later tasks to start from
    calibration: np.ndarray | None = None  # the parameters of `Distribution.calibrated`
    rule: Rule = field(default_factory=Rule)
    tasks: Mapping[Any, int] = field(default_factory=dict)  # with their numbers
    takes_new_tasks: bool = False

    @classmethod
    def of(cls, pipeline: Pipeline, kind: Kind, head: FittedHead, labelled: Labelled, **more: Any) -> "FittedModel":
        kept = labelled.thinned(MOST_EXAMPLES)
        features = Features.of(kept.features.values, kept.features.task)
        return cls(pipeline, kind, head, Labelled(features, kept.y, kept.classes), **more)

    @property
    def classes(self) -> list[Any]:
        return list(self.examples.classes)

    @property
    def sources(self) -> int:
        """Of guesses."""
        return len(self.head.meanings) if isinstance(self.head, GuessedHead) else 0

    def features(self, data: Dataset) -> Features:
        """Of new items, which have no guesses."""
        task = NEW_TASK if data.task is None else np.array([self.tasks.get(name, NEW_TASK) for name in data.task])
        return Features.of(self.pipeline.features(self.pipeline.conformed(data.inputs)), task, self.sources)

    def distribution(self, features: Features) -> Distribution:
        return self.corrected(self.head.distribution(features))

    def corrected(self, by_head: Distribution) -> Distribution:
        refined = self.kind.refined(by_head, self.classes)
        return refined if self.calibration is None else refined.calibrated(self.calibration)

    def predictions(self, features: Features, ids: np.ndarray, rule: Rule, novelty: bool = False) -> Predictions:
        """The one way from features to labels."""
        made = Predictions.of(ids, self.kind, self.classes, self.distribution(features).decided(rule))
        if not novelty:
            return made
        distances = self._novelty(self._vectors(features)).double().cpu().numpy()
        return replace(made, novelty=distances, unfamiliar=distances > self._novelty.limit)

    @cached_property
    def _novelty(self) -> Novelty:
        if not len(self.examples.features):
            raise FewlabelError(
                "Novelty needs labelled items, and this predictor keeps none. Its intervals widen instead."
            )
        vectors, y = self._vectors(self.examples.features), self.examples.y
        return Novelty(vectors, torch.from_numpy(y).to(vectors.device) if y.dtype.kind == "i" else None)

    def _vectors(self, features: Features) -> torch.Tensor:
        return self.pipeline.vectors(features.values[None])[0]


def class_names(kind: Kind, labels: Iterable[Any]) -> list[Any]:
    return kind.ordered({name for label in labels for name in kind.names(label)})
