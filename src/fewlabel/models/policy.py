"""The meta-learned part of `auto`: the settings of the pool head, and the network that ranks candidates."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath
from fewlabel.models.storage import damaged, read_description, read_tensors, write_folder

SHIPPED = Path(__file__).parent / "shipped_policy"
TASK_FEATURES, CLASS_FEATURES, CANDIDATE_FEATURES = 9, 8, 49
# Where meta-learning starts from. heads/pool.py says what each one does.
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
OPINIONS = {"prototype": 2.0, "mean": 0.3, "whitened": 0.3, "kernel": 1.0, "nearest": 0.3, "vote": 0.3}


def _network(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    last = nn.Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU(), last)


def _scaled(start: dict[str, float], changes: Tensor) -> dict[str, Tensor]:
    """Positive settings, bounded so that a pool unlike any in training cannot drive them to extremes."""
    factors = (3 * (changes / 3).tanh()).exp()
    return {name: value * factors[..., n : n + 1] for n, (name, value) in enumerate(start.items())}


class Policy(nn.Module):
    """All its inputs are scale-free, so that one policy serves any encoder."""

    def __init__(self) -> None:
        super().__init__()
        self.head = nn.ModuleDict(
            {
                "kernel": nn.ParameterList([torch.zeros(len(KERNEL))]),
                "spreading": _network(TASK_FEATURES, 32, len(SPREADING)),
                "opinions": _network(TASK_FEATURES + CLASS_FEATURES, 48, len(OPINIONS) + 1),
            }
        )
        self.ranker = _network(CANDIDATE_FEATURES, 64, 1)

    def kernel(self) -> dict[str, Tensor]:
        return _scaled(KERNEL, next(self.head["kernel"].parameters()))

    def spreading(self, task: Tensor) -> dict[str, Tensor]:
        """[B, 1, 1] each, from task features [B, 1, F]."""
        return _scaled(SPREADING, self.head["spreading"](task))

    def opinions(self, classes: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """The weight of each opinion and a bias, [B, ways, 1] each, from features [B, ways, F]."""
        outputs = self.head["opinions"](classes)
        return _scaled(OPINIONS, outputs), 3 * outputs[..., -1:]

    def save(self, folder: StrPath) -> None:
        write_folder(folder, {"policy": {}}, self.state_dict())

    @classmethod
    def load(cls, folder: StrPath) -> "Policy":
        description = read_description(folder)
        if "policy" not in description:
            raise FewlabelError(f"{folder} holds no policy. Make one with `fewlabel train-policy`.")
        with torch.random.fork_rng([]):
            policy = cls()
        try:
            policy.load_state_dict(read_tensors(folder, description))
        except RuntimeError as error:
            raise damaged(folder, "its weights do not fit") from error
        return policy


@cache
def shipped_policy(device: torch.device) -> Policy:
    return Policy.load(SHIPPED).to(device)
