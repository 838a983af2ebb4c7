"""ProtoMAML (Triantafillou et al., 2020)."""

from fewlabel.data.kinds import CLASSES, Kind
from fewlabel.learners.backbones import BackboneNeeds
from fewlabel.learners.examples import Examples
from fewlabel.learners.inner_loop import TaskLinear
from fewlabel.learners.maml import FirstOrderMAML


class ProtoMAML(FirstOrderMAML):
    """First-order MAML whose head starts as ProtoNet: weight 2cₙ and bias -|cₙ|² for prototype cₙ.

    The meta-gradient flows through the prototypes, so with no inner step this is ProtoNet.
    """

    kinds = (CLASSES,)

    @classmethod
    def needs(cls, kind: Kind) -> BackboneNeeds:
        return BackboneNeeds(metric=True, adapted=True)

    def add_head(self) -> None:
        """The head has no parameters of its own."""

    def start_head(self, context: Examples) -> TaskLinear:
        prototypes = context.class_means(self.run_backbone(context.x, context.mask))  # [B, ways, D]
        return TaskLinear(2 * prototypes.mT, -prototypes.square().sum(-1)[:, None])
