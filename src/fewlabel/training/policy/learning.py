"""`train_policy`: practise, fit the head's settings and the ranker, and repeat with the result."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.dataset import codes, rows_by_code
from fewlabel.data.episodes import NO_ROW
from fewlabel.data.sources import as_dataset
from fewlabel.encoders.encoder import Encoder
from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.models.heads.pool import PoolHead
from fewlabel.models.policy import SHIPPED, Policy
from fewlabel.progress import log, track
from fewlabel.training.policy.pools import Clusters, draw_problem
from fewlabel.training.policy.practice import Practice, Trial, practise
from fewlabel.training.trainer import labelled_part

FEWEST_ITEMS = 8  # of a class
GENERATED_SHARE = 0.25
RANDOM_SHARE = 0.2  # of the label sets that the head learns from, since users bring such labels too
SETS_PER_STEP = 4


def train_policy(
    data: Any, *, episodes: int = 300, from_scratch: bool = False, encoder: str | None = None, seed: int = 0
) -> Policy:
    """Fit `auto` to labelled data like yours: a source that `read` takes, a Dataset, or a list of them.

    It starts from the shipped policy unless `from_scratch`. Each round practises on `episodes`
    problems, which are cut from the classes of one task at a time or generated.
    """
    require_at_least(1, episodes=episodes)
    sources = [task for source in (data if isinstance(data, list) else [data]) for task in _tasks(source, encoder)]
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        policy = Policy() if from_scratch else Policy.load(SHIPPED)
    rate = 1 if from_scratch else 0.2

    def practices(strategy: str, try_others: bool) -> Iterable[Practice]:
        for _ in track(range(episodes), "Practising"):
            yield practise(draw_problem(sources, GENERATED_SHARE, rng), policy, strategy, try_others, rng)

    if from_scratch:
        _fit_head(policy, list(practices("coverage", False)), rate, rng)
    trials: list[Trial] = []
    for strategy in ["uherding", "auto", "auto"] if from_scratch else ["auto"]:
        done = list(practices(strategy, True))
        trials += [trial for practice in done for trial in practice.trials]
        _fit_ranker(policy, trials, rate, rng)
        if strategy == "auto":
            _fit_head(policy, done, rate / 2, rng)
    return policy


def _tasks(source: Any, encoder: str | None) -> list[Clusters]:
    data = labelled_part(as_dataset(source))
    if data.kind != "classes":
        raise FewlabelError("A policy is learned from classes. For numbers, `fewlabel train` learns what auto needs.")
    vectors = Encoder.fit(data.inputs, encoder)(data.inputs).numpy()
    tasks = [
        [vectors[rows[members]] for members in rows_by_code(codes(data.y[rows])) if len(members) >= FEWEST_ITEMS]
        for rows in data.rows_by_task().values()
    ]
    if not (usable := [task for task in tasks if len(task) >= 2]):
        raise FewlabelError(f"To learn a policy, some task needs two classes with {FEWEST_ITEMS} labels each.")
    return usable


def _fit_head(policy: Policy, practices: Sequence[Practice], rate: float, rng: np.random.Generator) -> None:
    """Cross-entropy on held-back items, which also calibrates the probabilities."""
    head = PoolHead(lambda: policy)

    def loss_of(practice: Practice) -> Tensor:
        order = practice.order
        if rng.random() < RANDOM_SHARE:
            others = np.setdiff1d(np.arange(practice.problem.pool.shape[1]), practice.problem.known)
            order = torch.tensor([*practice.problem.known, *rng.permutation(others)][: 2 * len(order)])
        sizes = torch.from_numpy(rng.integers(min(practice.problem.ways, len(order)), len(order) + 1, (3, 1)))
        rows = order.masked_fill(torch.arange(len(order)) >= sizes, NO_ROW)
        beliefs, truth = practice.beliefs(head, rows), practice.truth(len(rows))
        seen = beliefs.seen().gather(1, truth)
        return (beliefs.loss(truth) * seen).sum() / seen.sum().clamp(min=1)

    def step_loss() -> Tensor:
        return torch.stack([loss_of(practices[n]) for n in rng.integers(len(practices), size=SETS_PER_STEP)]).mean()

    _descend("head", policy.head, step_loss, 3 * len(practices) // 2, 6e-3 * rate)


def _fit_ranker(policy: Policy, trials: Sequence[Trial], rate: float, rng: np.random.Generator) -> None:
    """Regress each candidate's gain, centred within its step."""
    if not trials:
        return
    features, gains = torch.stack([t.features for t in trials]), torch.stack([t.gains for t in trials])
    gains = gains - gains.mean(1, keepdim=True)
    # Late steps gain little, and would otherwise teach nothing.
    scale = (gains.std(1, keepdim=True) + 0.003).rsqrt()

    def step_loss() -> Tensor:
        steps = rng.integers(len(trials), size=64)
        predicted = policy.ranker(features[steps])[..., 0]
        return (predicted - predicted.mean(1, keepdim=True) - 5 * scale[steps] * gains[steps]).square().mean()

    _descend("ranker", policy.ranker, step_loss, max(len(trials) // 2, 1), 3e-3 * rate)


def _descend(name: str, module: torch.nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    optimizer = torch.optim.AdamW(module.parameters(), rate, weight_decay=0.05)
    schedule, losses = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps), []
    for _ in track(range(steps), f"Fitting the {name}"):
        optimizer.zero_grad()
        (value := loss()).backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0, error_if_nonfinite=True)
        optimizer.step()
        schedule.step()
        losses.append(value.item())
    quarter = max(steps // 4, 1)
    log.info("The %s's loss went from %.3f to %.3f.", name, np.mean(losses[:quarter]), np.mean(losses[-quarter:]))
