"""The policy's networks, which read features by name, and its files."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from fewlabel.errors import FewlabelError, listing
from fewlabel.files import StrPath
from fewlabel.policy.feature_names import CURRENT, VERSION_1
from fewlabel.storage import damaged, read_description, read_tensors, write_folder

SHIPPED = Path(__file__).parent / "shipped"
Signals: TypeAlias = dict[str, Tensor]

# Where meta-learning starts from. heads/pool.py and heads/ensemble.py say what each one does.
KERNEL = {"width": 0.7, "ridge": 0.1, "attach": 3.0}
SPREADING = {
    "graph": 1.0,
    "count": 0.5,
    "prototype": 2.0,
    "kernel": 1.0,
    "trust": 0.3,
    "clamp": 1.0,
    "refine": 1.0,
    "vote": 5.0,
}
TERMS = {"prototype": 2.0, "mean": 0.3, "whitened": 0.3, "kernel": 1.0, "nearest": 0.3, "vote": 0.3}
EXPERTS = {"clusters": 0.2, "process": 2.0, "log_process": 0.3, "forest": 0.5}
OFFSETS = ("cluster_share", "label_share")


def stacked(features: Signals, names: Sequence[str]) -> Tensor:
    """[..., names] from features that broadcast to one shape."""
    return torch.stack(torch.broadcast_tensors(*(features[name] for name in names)), -1)


def _network(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    last = nn.Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU(), last)


def _scaled(start: dict[str, float], changes: Tensor, bound: float = 3) -> dict[str, Tensor]:
    """Positive settings, bounded so that a pool unlike any in training cannot drive them to extremes."""
    factors = (bound * (changes / bound).tanh()).exp()
    return {name: value * factors[..., n : n + 1] for n, (name, value) in enumerate(start.items())}


class Blend(NamedTuple):
    weights: Tensor  # [B, EXPERTS + OFFSETS]
    rare_emphasis: Tensor  # [B] how far decisions favour rare classes
    clustered: Tensor  # [B] the log-odds that each class is one cluster, which is what the ranker is best at


class Policy(nn.Module):
    """What `train_policy` gives. All its inputs are scale-free, so that one policy serves any encoder.

    Args:
        features: For each network, the names of the features that it reads, in order.
    """

    def __init__(self, features: Mapping[str, Sequence[str]] = CURRENT) -> None:
        super().__init__()
        self.features = {network: list(names) for network, names in features.items()}
        task, classes = len(features["task"]), len(features["class"])
        self.head = nn.ModuleDict(
            {
                "kernel": nn.ParameterList([torch.zeros(len(KERNEL))]),
                "spreading": _network(task, 32, len(SPREADING)),
                "opinions": _network(task + classes, 48, len(TERMS) + 1),
            }
        )
        self.ranker = _network(len(features["candidate"]), 64, 1)
        self.blender = _network(len(features["blend"]), 32, len(EXPERTS) + len(OFFSETS) + 2)

    def kernel(self) -> dict[str, Tensor]:
        return _scaled(KERNEL, next(self.head["kernel"].parameters()))

    def spreading(self, task: Signals) -> dict[str, Tensor]:
        """[B, 1, 1] each, from features [B, 1]."""
        return _scaled(SPREADING, self.head["spreading"](stacked(task, self.features["task"])))

    def terms(self, task: Signals, classes: Signals) -> tuple[dict[str, Tensor], Tensor]:
        """The weight of each term of the pool head's logits and a bias, [B, ways, 1] each."""
        outputs = self.head["opinions"](stacked(task | classes, self.features["task"] + self.features["class"]))
        return _scaled(TERMS, outputs), 3 * outputs[..., -1:]

    def rank(self, candidates: Signals) -> Tensor:
        """[B, N], how much each candidate's label is expected to add."""
        # Rounded, so that items which differ only by rounding error tie.
        return self.ranker(stacked(candidates, self.features["candidate"]).round(decimals=3))[..., 0]

    def blend(self, evidence: Signals) -> Blend:
        """How the ensemble predicts and picks, from features [B]."""
        outputs = self.blender(stacked(evidence, self.features["blend"]))
        experts, offsets, emphasis, clustered = outputs.split([len(EXPERTS), len(OFFSETS), 1, 1], -1)
        weights = torch.cat([*_scaled(EXPERTS, experts, bound=5).values(), offsets.tanh()], -1)
        return Blend(weights, 1.2 * emphasis[..., 0].sigmoid(), clustered[..., 0])

    def save(self, folder: StrPath) -> None:
        """Write the weights, with the names of the features that they were trained on.

        Args:
            folder: Made if need be.
        """
        write_folder(folder, {"policy": {"features": self.features}}, self.state_dict())

    @classmethod
    def load(cls, folder: StrPath) -> "Policy":
        """Open a saved policy.

        Args:
            folder: What `save` wrote.
        """
        description = read_description(folder)
        if "policy" not in description:
            raise FewlabelError(f"{folder} holds no policy. Make one with train_policy, or `fewlabel train-policy`.")
        features, weights = description["policy"].get("features", VERSION_1), read_tensors(folder, description)
        if unknown := [name for network, names in features.items() for name in names if name not in CURRENT[network]]:
            raise FewlabelError(f"The policy in {folder} reads features that this fewlabel lacks: {listing(unknown)}.")
        if "blend" not in features:  # version 1 had no ensemble
            shipped = shipped_policy(torch.device("cpu"))
            features, weights = shipped.features | features, shipped.blender.state_dict(prefix="blender.") | weights
        with torch.random.fork_rng([]):
            policy = cls(features)
        try:
            policy.load_state_dict(weights)
        except RuntimeError as error:
            raise damaged(folder, "its weights do not fit") from error
        return policy


@cache
def shipped_policy(device: torch.device) -> Policy:
    return Policy.load(SHIPPED).to(device)
