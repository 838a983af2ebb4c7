"""Meta-learners. To add one, write a file like protonet.py and name its class here."""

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
DEFAULT_LEARNERS = {"classes": "protonet", "number": "ridge"}
