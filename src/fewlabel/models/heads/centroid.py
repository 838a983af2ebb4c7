"""The nearest class mean by cosine."""

from typing import Any

from torch.nn import functional as F

from fewlabel.geometry import on_sphere
from fewlabel.learners.beliefs import Adapted, ClassBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.base import Fitted, Head

SHARPNESS = 20.0


class Centroid(Head):
    kinds = ("classes",)

    def fit(self, statistics: Any, labelled: Examples) -> Fitted:
        labelled = labelled.compact()
        means = labelled.class_means(on_sphere(labelled.x))
        return {"weight": SHARPNESS * F.normalize(means, dim=-1), "present": labelled.present()}

    def bind(self, fitted: Fitted) -> Adapted:
        return lambda x: ClassBeliefs.among(on_sphere(x) @ fitted["weight"].mT, fitted["present"])
