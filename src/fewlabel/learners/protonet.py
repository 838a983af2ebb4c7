"""Prototypical networks (Snell et al., 2017)."""

from torch import Tensor

from fewlabel.data.kinds import CLASSES, Kind
from fewlabel.learners.backbones import BackboneNeeds
from fewlabel.learners.base import Learner
from fewlabel.learners.beliefs import Adapted, ClassBeliefs
from fewlabel.learners.examples import Examples

DISTANCES = ("squared", "euclidean")


class ProtoNet(Learner):
    """p(class n | x) = softmax(-dist(f(x), cₙ)), where the prototype cₙ is the class's mean embedding.

    >>> import torch
    >>> from fewlabel.learners.base import LearnerOptions
    >>> learner = ProtoNet(torch.nn.Identity(), LearnerOptions("classes", width=2))
    >>> x, y = torch.tensor([[[0.0, 0.0], [2.0, 0.0]]]), torch.tensor([[0, 1]])
    >>> learner.adapt(Examples(x, y, y >= 0, ways=2))(torch.tensor([[[0.5, 0.0]]])).probabilities()
    tensor([[[0.8808, 0.1192]]])
    """

    kinds = (CLASSES,)

    @classmethod
    def needs(cls, kind: Kind) -> BackboneNeeds:
        return BackboneNeeds(metric=True)

    def adapt(self, context: Examples) -> Adapted:
        prototypes = context.class_means(context.x)  # [B, ways, D]
        present = context.present()

        def predict(x: Tensor) -> ClassBeliefs:
            # -|x - c|² less the term -|x|², which is the same for every class.
            logits = 2 * x @ prototypes.mT - prototypes.square().sum(-1)[:, None]
            if self.options.distance == "euclidean":
                logits = -(x.square().sum(-1, keepdim=True) - logits).clamp(min=1e-12).sqrt()
            return ClassBeliefs.among(logits, present)

        return predict
