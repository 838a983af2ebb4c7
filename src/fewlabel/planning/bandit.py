"""The two-armed online algorithm of the data-allocation paper, section 4.1, as written."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from fewlabel.data.episodes import NO_ROW
from fewlabel.errors import require_at_least
from fewlabel.planning.costs import Costs
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.trials import HeldOutEpisodes, TrainingSet
from fewlabel.training.optimizers import ResumedAdam

Shots: TypeAlias = int | Literal["same"]  # for a new task; "same" is half of a training task's labels
Holding: TypeAlias = dict[int, np.ndarray]  # the rows bought so far, by their task's place in the supply


@dataclass(frozen=True)
class AllocationDecision:
    """The allocation after it. The losses are the arms' means on the validation tasks, where they were tried."""

    arm: str  # "tasks" or "labels"; "both" for a round of the default method that did both
    tasks: int
    labels: int  # in all
    loss_with_tasks: float | None = None
    loss_with_labels: float | None = None


@dataclass(frozen=True)
class TwoArms:
    """The paper's online algorithm, as a `method` for `allocate`: add tasks or labels, train, and decide again.

    An arm's payoff is the validation loss after a short training on trial extensions of the data.
    A learner that takes no steps is fitted afresh each time.

    >>> from fewlabel import LinearMAML, allocate, linear_tasks
    >>> replay = allocate(linear_tasks(40, 20), 60, new_task_labels=4, method=TwoArms(), learner=LinearMAML())
    >>> replay.labels_read > replay.labels  # its trials read labels that it does not pay for
    True

    Args:
        tasks: Tasks to start from.
        labels_per_task: Labels that each starts with.
        more_tasks: What one arm adds (Δm).
        more_labels: What the other adds to each task (Δn). The paper's one point is a context and a query.
        steps: Training steps between decisions (Δt).
        trials: Extensions that are tried for each arm (K₀).
        trial_steps: Training steps on each of those (K₁).
        validation_tasks: Tasks that the arms are scored on.
        count_all: Pays for the labels of the trials and the validation tasks too, which the paper does not.
    """

    tasks: int = 4
    labels_per_task: int = 4
    more_tasks: int = 1
    more_labels: int = 2
    steps: int = 50
    trials: int = 3
    trial_steps: int = 10
    validation_tasks: int = 5
    count_all: bool = False

    def __post_init__(self) -> None:
        require_at_least(2, tasks=self.tasks, labels_per_task=self.labels_per_task)
        require_at_least(1, **{name: value for name, value in vars(self).items() if name != "count_all"})

    def run(
        self,
        pilot: Pilot,
        supply: TrainingSet,
        validation: HeldOutEpisodes,
        shots: Shots,
        costs: Costs,
        budget: float,
        rng: np.random.Generator,
    ) -> tuple[Any, TrainingSet, np.ndarray, list[AllocationDecision]]:
        """The trained learner, its sample, every row whose label was read, and the decisions.

        Args:
            pilot: The labelled items, and the learner.
            supply: The rows of each task that can be bought, in the order of buying.
            validation: The episodes that the arms are scored on.
            shots: The labels that those adapt on, or "same" for half of what the arm gives a training task.
            costs: The prices of a task and a label.
            budget: The money to spend.
            rng: Draws the extensions and the trainings' seeds.
        """
        read = np.zeros(len(pilot.unit_of) + 1, dtype=bool)
        read[validation.context], read[validation.query] = True, True
        held = {unit: rows[: self.labels_per_task] for unit, rows in enumerate(supply[: self.tasks])}
        adam = ResumedAdam()
        resumed = {"optimizer": adam} if pilot.learner.options.get("optimizer", "adam") == "adam" else {}

        def train(holdings: list[Holding], start: Any, steps: int) -> list[Any]:
            read[_rows(holdings)] = True
            options = {} if pilot.learner.is_quick else {"start": start, "steps": steps, **resumed}
            training_sets = [list(holding.values()) for holding in holdings]
            return pilot.learner.train(pilot.items, training_sets, int(rng.integers(2**31)), **options)

        def advance(holding: Holding, start: Any) -> Any:
            [model] = train([holding], start, self.steps)
            adam.keep()  # and never a trial's moments
            return model

        def affordable(extensions: list[Holding]) -> bool:
            if self.count_all:
                return cost_of(pilot, np.union1d(_rows(extensions), np.flatnonzero(read[:NO_ROW])), costs) <= budget
            return cost_of(pilot, _rows(extensions[:1]), costs) <= budget

        def payoffs(arms: dict[str, list[Holding]], start: Any) -> dict[str, float]:
            trained = train(arms["tasks"] + arms["labels"], start, self.trial_steps)
            return {
                "tasks": _mean_loss(pilot, trained[: self.trials], validation, shots, depth),
                "labels": _mean_loss(pilot, trained[self.trials :], validation, shots, depth + self.more_labels),
            }

        model, depth = advance(held, None), self.labels_per_task
        decisions: list[AllocationDecision] = []
        while True:
            arms: dict[str, list[Holding]] = {
                "tasks": [self._wider(held, supply, depth, rng) for _ in range(self.trials)],
                "labels": [self._deeper(held, supply, rng) for _ in range(self.trials)],
            }
            arms = {arm: tried for arm, tried in arms.items() if _size(tried[0]) > _size(held) and affordable(tried)}
            if not arms:
                return model, list(held.values()), np.flatnonzero(read[:NO_ROW]), decisions
            can_compare = len(arms) == 2 and (not self.count_all or affordable(arms["tasks"] + arms["labels"]))
            losses = payoffs(arms, model) if can_compare else {}
            arm = self._choose(losses, rng) if losses else next(iter(arms))
            held = arms[arm][0]  # an extension drawn at random, as the paper's is, not the luckiest
            depth += self.more_labels * (arm == "labels")
            model = advance(held, model)
            decisions.append(AllocationDecision(arm, len(held), _size(held), losses.get("tasks"), losses.get("labels")))

    def _choose(self, losses: dict[str, float], rng: np.random.Generator) -> str:
        return min(losses, key=losses.__getitem__)

    def _wider(self, held: Holding, supply: TrainingSet, depth: int, rng: np.random.Generator) -> Holding:
        others = rng.permutation([unit for unit in range(len(supply)) if unit not in held])[: self.more_tasks]
        return held | {int(unit): supply[unit][:depth] for unit in others}

    def _deeper(self, held: Holding, supply: TrainingSet, rng: np.random.Generator) -> Holding:
        fresh = {
            unit: rng.permutation(sorted({*supply[unit].tolist()} - {*rows.tolist()})) for unit, rows in held.items()
        }
        return {unit: np.append(rows, fresh[unit][: self.more_labels].astype(int)) for unit, rows in held.items()}


def shots_at(shots: Shots, depth: int) -> int:
    return depth // 2 if shots == "same" else shots


def _mean_loss(pilot: Pilot, trained: list[Any], tests: HeldOutEpisodes, shots: Shots, depth: int) -> float:
    count = shots_at(shots, depth)
    errors = pilot.learner.score(trained, pilot.items, replace(tests, context=tests.context[:, :count]), [count])
    return float(errors.sum() / len(trained) / (tests.query != NO_ROW).sum())


def _size(holding: Holding) -> int:
    return sum(map(len, holding.values()))


def _rows(holdings: list[Holding]) -> np.ndarray:
    return np.concatenate([rows for holding in holdings for rows in holding.values()])


def cost_of(pilot: Pilot, rows: np.ndarray, costs: Costs) -> float:
    return len(set(pilot.unit_of[rows].tolist())) * costs.task_cost + len(rows) * costs.label_cost
