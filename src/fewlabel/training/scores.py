"""What `evaluate` returns: each strategy's learning curve, against that of random labels."""

from dataclasses import dataclass, field

import numpy as np

from fewlabel.data.kinds import Kind
from fewlabel.training.bootstrap import interval, resampled_means


@dataclass(frozen=True)
class Score:
    """One strategy at one budget. `value` is accuracy or mean squared error, and intervals are 95%."""

    strategy: str
    labels: int
    value: float
    low: float
    high: float
    gain: float  # value less that of random labels on the same episodes
    gain_low: float
    gain_high: float
    random_labels: float  # how many random labels give the same value
    beyond_random: bool  # not even that many do, and no more were tried


@dataclass(frozen=True)
class Evaluation:
    """`scores` has the strategies. `baselines` has plain scikit-learn models on random labels, in the same form."""

    metric: str
    episodes: int
    method: str
    scores: list[Score]
    random_curve: list[tuple[int, float]]
    baselines: list[Score] = field(default_factory=list)

    def score(self, strategy: str, labels: int) -> Score:
        return {(score.strategy, score.labels): score for score in self.scores + self.baselines}[strategy, labels]


@dataclass(frozen=True)
class Curves:
    """One strategy's errors on each episode, at each number of labels."""

    budgets: list[int]
    errors: np.ndarray  # [episodes, budgets]

    def at(self, budget: int) -> np.ndarray:
        return self.errors[:, self.budgets.index(budget)]


def summarise(
    curves: dict[str, Curves], names: list[str], budgets: list[int], tasks: np.ndarray, kind: Kind, method: str
) -> Evaluation:
    """Scores of the named strategies. `curves` has "random" too, and the baselines; `tasks` has each episode's."""
    random = curves["random"]
    # The least error that this many random labels, or fewer, reach.
    floor = np.minimum.accumulate(random.errors.mean(0))

    def score(name: str, budget: int) -> Score:
        errors = curves[name].at(budget)
        value = kind.score(errors)
        gain = value - kind.score(random.at(budget))
        resampled = resampled_means(np.column_stack([value, gain]), tasks)
        (low, gain_low), (high, gain_high) = interval(resampled).tolist()
        match = budget if name == "random" else labels_to_reach(errors.mean(), floor, random.budgets)
        beyond = bool(name != "random" and errors.mean() < floor[-1])
        return Score(
            name, budget, float(value.mean()), low, high, float(gain.mean()), gain_low, gain_high, match, beyond
        )

    scores = [score(name, budget) for name in names for budget in budgets]
    random_curve = list(zip(random.budgets, kind.score(random.errors).mean(0).tolist(), strict=True))
    baselines = [score(name, budget) for name in curves if name not in (*names, "random") for budget in budgets]
    return Evaluation(kind.metric, len(tasks), method, scores, random_curve, baselines)


def labels_to_reach(error: float, floor: np.ndarray, budgets: list[int]) -> float:
    reached = np.flatnonzero(floor <= error)
    if not len(reached):
        return float(budgets[-1])
    pair = [reached[0], max(reached[0] - 1, 0)]
    return float(np.interp(error, floor[pair], np.array(budgets)[pair]))
