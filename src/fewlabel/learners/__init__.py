"""Meta-learners. A class works wherever a name does; one that is named here works on the command line too."""

from fewlabel.data.kinds import CLASSES, NUMBER
from fewlabel.errors import FewlabelError, require_choice
from fewlabel.learners.base import Learner
from fewlabel.learners.maml import MAML, FirstOrderMAML
from fewlabel.learners.protomaml import ProtoMAML
from fewlabel.learners.protonet import ProtoNet
from fewlabel.learners.ridge import Ridge

LEARNERS: dict[str, type[Learner]] = {
    "protonet": ProtoNet,
    "maml": MAML,
    "fomaml": FirstOrderMAML,
    "protomaml": ProtoMAML,
    "ridge": Ridge,
}
HIERARCHICAL = "hierarchical"  # a learner with no network, and so with no class here
CUSTOM = "custom "  # before the name of a class that is not listed above
DEFAULT_LEARNERS = {CLASSES: "protonet", NUMBER: "ridge"}  # and so the kinds that can be trained for


def learner_class(learner: str | type[Learner]) -> type[Learner]:
    if isinstance(learner, str):
        require_choice("learner", learner, [*LEARNERS, HIERARCHICAL])
        return LEARNERS[learner]
    if not is_learner_class(learner):
        raise FewlabelError(
            f"A learner is a name or a subclass of Learner, not a {type(learner).__name__}. "
            "Pass the class itself: training builds it around the backbone."
        )
    return learner


def is_learner_class(thing: object) -> bool:
    return isinstance(thing, type) and issubclass(thing, Learner)


def learner_name(learner: str | type[Learner]) -> str:
    """What a saved model calls it."""
    if isinstance(learner, str):
        return learner
    return next((name for name, known in LEARNERS.items() if known is learner), f"{CUSTOM}{learner.__name__}")
