"""A trained learner's own adaptation, as a head."""

from typing import Any

from torch import Tensor

from fewlabel.learners.beliefs import Adapted, ClassBeliefs, NumberBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.base import Fitted, Head
from fewlabel.models.trained import TrainedLearner


class LearnedHead(Head):
    def __init__(self, model: TrainedLearner) -> None:
        self.model = model

    def fit(self, statistics: Any, labelled: Examples) -> Fitted:
        context = labelled.compact()
        return {"x": context.x, "y": context.y, "mask": context.mask, "ways": context.y.new_tensor(context.ways)}

    def bind(self, fitted: Fitted) -> Adapted:
        shift, scale = self.model.target_shift, self.model.target_scale
        y = fitted["y"] if self.model.kind.has_classes else (fitted["y"] - shift) / scale
        adapted = self.model.learner.adapt(Examples(fitted["x"], y, fitted["mask"], int(fitted["ways"])))

        def in_target_units(x: Tensor) -> ClassBeliefs | NumberBeliefs:
            beliefs = adapted(x)
            if not isinstance(beliefs, NumberBeliefs):
                return beliefs
            if beliefs.factor is None or beliefs.noise is None:
                return NumberBeliefs(beliefs.mean * scale + shift)
            return NumberBeliefs(beliefs.mean * scale + shift, beliefs.factor * scale, beliefs.noise * scale**2)

        return in_target_units
