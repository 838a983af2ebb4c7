"""The baseline for the online algorithm."""

from dataclasses import asdict, replace

import numpy as np

from fewlabel.planning.bandit import AllocationDecision, TwoArms
from fewlabel.studies.claims import Claim, Estimate


class Coin(TwoArms):
    """Trains alike, but tosses for the arm. Tasks and labels for each then grow together: a square-root law."""

    @classmethod
    def like(cls, method: TwoArms) -> "Coin":
        return replace(cls(**asdict(method)), trials=1, trial_steps=1)

    def _choose(self, losses: dict[str, float], rng: np.random.Generator) -> str:
        return str(rng.choice(list(losses)))


def share_of_tasks(decisions: list[AllocationDecision]) -> float:
    """Among the free decisions. At the end of a budget only the cheaper arm is left."""
    return float(np.mean([decision.arm == "tasks" for decision in decisions if decision.loss_with_tasks is not None]))


def differs_from_a_coin(shares: np.ndarray) -> Claim:
    """The control of every claim about what the algorithm chooses, from each seed's `share_of_tasks`."""
    return Claim.differs(
        "The online algorithm is no coin: its add-a-task share less 0.5", Estimate.of(shares - 0.5), "+.2f"
    )
