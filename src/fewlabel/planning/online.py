"""`allocate`: replaying online allocation on labelled tasks, which play the people who label."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.data.episodes import NO_ROW
from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.planning.bandit import AllocationDecision, Shots, TwoArms, cost_of, shots_at
from fewlabel.planning.costs import Costs
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.rounds import Rounds
from fewlabel.planning.trials import AnyLearner, HeldOutEpisodes, TrainingSet

HELD_OUT, EPISODES = 0.25, 400


@dataclass(frozen=True)
class Replay:
    tasks: int
    labels: int  # that the learner was trained on
    cost: float  # of those
    labels_read: int  # with the trial extensions and validation tasks of the paper's algorithm
    full_cost: float  # of those
    loss: float  # on held-out tasks, which had no part in any decision
    decisions: list[AllocationDecision]

    @property
    def share_of_more_tasks(self) -> float:
        return sum(decision.arm == "tasks" for decision in self.decisions) / max(len(self.decisions), 1)


def allocate(
    data: Any,
    budget: float,
    *,
    new_task_labels: Shots,
    method: TwoArms | None = None,
    task_cost: float = 0,
    label_cost: float = 1,
    learner: AnyLearner = None,
    encoder: str | None = None,
    seed: int = 0,
    **options: Any,
) -> Replay:
    """Spend the budget on the data's tasks step by step, and score the result on a held-out quarter.

    Items are labelled at random, and it goes on where a campaign would pause.

    >>> from fewlabel import LinearMAML, linear_tasks
    >>> replay = allocate(linear_tasks(40, 20, inputs=2), 100, new_task_labels=4, task_cost=5, learner=LinearMAML())
    >>> 5 * replay.tasks + replay.labels <= 100
    True

    Args:
        data: Labelled items with a task column, as for `train`.
        budget: The money to spend.
        new_task_labels: The labels that a held-out task adapts on. `TwoArms` also takes "same", the paper's
            convention: half of a training task's.
        method: `TwoArms()` is the paper's algorithm. By default it decides as a campaign does.
        task_cost: The cost of opening a task, before any label.
        label_cost: The cost of one label.
        learner: A name or a subclass of Learner, as for `train`. Or your own function `fit(tasks) -> adapt`,
            where `tasks` is a list of (x, y) arrays and `adapt(context_x, context_y, query_x)` predicts.
        encoder: The name or folder of the pretrained model that embeds texts or images.
        seed: Decides the order of tasks and items. It holds out the same tasks for either method.
        **options: Keywords of `train` for each trial, but for those about pixels. `steps` is 200 by default.
    """
    if new_task_labels == "same" and method is None:
        raise FewlabelError('new_task_labels="same" is for the paper\'s algorithm. Give a number, or method=TwoArms().')
    require_at_least(1, new_task_labels=None if new_task_labels == "same" else new_task_labels)
    costs = Costs(task_cost, label_cost)
    costs.require_enough(budget)
    pilot, rng = Pilot.of(data, learner, encoder, options), np.random.default_rng(seed)
    if pilot.learner.by_class:
        raise FewlabelError("Online allocation needs a column that names each row's task (task=, or --task).")
    most_shots = shots_at(new_task_labels, int(np.median(pilot.sizes)))
    tests, supply = hold_out(pilot, most_shots, rng)
    if method is None:
        training_set, decisions = in_rounds(pilot, supply, Rounds(budget, costs, most_shots, seed))
        [model], read = pilot.learner.train(pilot.items, [training_set], seed), np.concatenate(training_set)
    else:
        supply, validation = _with_validation(supply, method, most_shots)
        start = [rows[: method.labels_per_task] for rows in supply[: method.tasks]]
        counted = [*start, validation.context.ravel(), validation.query.ravel()] if method.count_all else start
        if (least := cost_of(pilot, np.setdiff1d(np.concatenate(counted), NO_ROW), costs)) > budget:
            raise FewlabelError(f"A budget of {budget:g} is too small: the algorithm's start already costs {least:g}.")
        model, training_set, read, decisions = method.run(
            pilot, supply, validation, new_task_labels, costs, budget, rng
        )
    rows, shots = np.concatenate(training_set), shots_at(new_task_labels, max(map(len, training_set)))
    loss = pilot.learner.score([model], pilot.items, tests, [shots]).sum(-1) / (tests.query != NO_ROW).sum(1)
    spent = (len(rows), cost_of(pilot, rows, costs), len(read), cost_of(pilot, read, costs))
    return Replay(len(training_set), *spent, float(loss.mean()), decisions)


def hold_out(pilot: Pilot, shots: int, rng: np.random.Generator) -> tuple[HeldOutEpisodes, TrainingSet]:
    """New tasks made of a quarter of the units, and the others in random order."""
    count = max(round(HELD_OUT * len(pilot.usable)), 1)
    held_out = rng.choice(pilot.testable(shots, count), count, replace=False)
    return pilot.tests(held_out, shots, EPISODES, rng), pilot.shuffled(held_out, rng)


def in_rounds(pilot: Pilot, supply: TrainingSet, rounds: Rounds) -> tuple[TrainingSet, list[AllocationDecision]]:
    sizes, decisions = np.array(list(map(len, supply))), []
    taken = np.zeros_like(sizes)

    def training_set() -> TrainingSet:
        return [rows[:count] for rows, count in zip(supply, taken, strict=True) if count]

    while (more := rounds.next(taken, taken, sizes, lambda: pilot.part(training_set())).more).any():
        opened, deepened = more[taken == 0].any(), more[taken > 0].any()
        taken += more
        arm = "both" if opened and deepened else "tasks" if opened else "labels"
        decisions.append(AllocationDecision(arm, int((taken > 0).sum()), int(taken.sum())))
    return training_set(), decisions


def _with_validation(supply: TrainingSet, method: TwoArms, shots: int) -> tuple[TrainingSet, HeldOutEpisodes]:
    """Each validation task has `shots` labels to adapt on, and as many again, or five, to be scored on."""
    size = shots + max(shots, 5)
    by_size = sorted(supply, key=lambda rows: len(rows) < size)
    chosen, rest = by_size[: method.validation_tasks], by_size[method.validation_tasks :]
    if len(rest) < method.tasks or min(map(len, chosen)) <= shots:
        raise FewlabelError(
            f"The data has too few tasks to validate on {method.validation_tasks} and start from {method.tasks}."
        )
    rows = np.array([np.pad(rows[:size], (0, size - len(rows[:size])), constant_values=NO_ROW) for rows in chosen])
    return rest, HeldOutEpisodes(rows[:, :shots], rows[:, shots:])
