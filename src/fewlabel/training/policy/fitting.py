"""`train_policy`: practise, fit the head's settings and the ranker, and repeat with the result."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.episodes import NO_ROW
from fewlabel.errors import FewlabelError, require_at_least
from fewlabel.models.heads.pool import PoolHead
from fewlabel.policy.networks import SHIPPED, Policy
from fewlabel.progress import log, track
from fewlabel.training.policy.blending import Checkpoint, blend_loss, checkpoints_of
from fewlabel.training.policy.everyday import draw_any_problem
from fewlabel.training.policy.problems import draw_problem
from fewlabel.training.policy.rollouts import Lookahead, Rollout, roll_out
from fewlabel.training.policy.sources import FEWEST_ITEMS, Source

GENERATED_SHARE = 0.25
RANDOM_SHARE = 0.2  # of the label sets that the head learns from, since users bring such labels too
SETS_PER_STEP = 4


def train_policy(
    data: Any, *, episodes: int = 300, from_scratch: bool = False, encoder: str | None = None, seed: int = 0
) -> Policy:
    """Fit `auto` to labelled data like yours: the pool head's settings, the ranker, and the ensemble's weights.

    >>> from sklearn.datasets import load_iris
    >>> from fewlabel import Dataset
    >>> train_policy(Dataset(*load_iris(return_X_y=True)), episodes=1).save("policy")  # then pass policy="policy"

    Args:
        data: A source that `read` takes, a Dataset, or a list of them. Some must have classes.
        episodes: Problems to practise on in each round. They are cut from the data, or generated.
        from_scratch: Don't start from the shipped policy.
        encoder: A Hugging Face model or a folder, for texts or images.
        seed: The same seed gives the same policy.
    """
    require_at_least(1, episodes=episodes)
    sources = [Source.of(source, encoder) for source in (data if isinstance(data, list) else [data])]
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        policy = Policy() if from_scratch else Policy.load(SHIPPED)
    fit_to_clusters(policy, sources, episodes, from_scratch, rng)
    fit_blender(policy, sources, episodes, from_scratch, rng)
    return policy


def fit_to_clusters(
    policy: Policy, sources: Sequence[Source], episodes: int, from_scratch: bool, rng: np.random.Generator
) -> None:
    """The pool head's settings and the ranker, in turn, each round with the last one's result."""
    tasks, rate = [task for source in sources for task in source.clusters()], 1 if from_scratch else 0.2
    if not tasks:
        raise FewlabelError(f"To learn a policy, some task needs two classes with {FEWEST_ITEMS} labels each.")

    def rollouts(strategy: str, try_others: bool) -> Iterable[Rollout]:
        for _ in track(range(episodes), "Practising"):
            yield roll_out(draw_problem(tasks, GENERATED_SHARE, rng), policy, strategy, try_others, rng)

    if from_scratch:
        _fit_head(policy, list(rollouts("coverage", False)), rate, rng)
    lookaheads: list[Lookahead] = []
    for strategy in ["uherding", "auto", "auto"] if from_scratch else ["auto"]:
        done = list(rollouts(strategy, True))
        lookaheads += [lookahead for rollout in done for lookahead in rollout.lookaheads]
        _fit_ranker(policy, lookaheads, rate, rng)
        if strategy == "auto":
            _fit_head(policy, done, rate / 2, rng)


def fit_blender(
    policy: Policy, sources: Sequence[Source], episodes: int, from_scratch: bool, rng: np.random.Generator
) -> None:
    """The ensemble's weights. They decide which items are picked, so a second round sees the labels that they bring."""
    checkpoints: list[Checkpoint] = []
    for count in (episodes // 4, episodes - episodes // 4) if from_scratch else (episodes,):
        for _ in track(range(count), "Practising"):
            checkpoints += checkpoints_of(draw_any_problem(sources, rng), policy, rng)
        if checkpoints:
            descend_on_checkpoints(policy, checkpoints, 1 if from_scratch else 0.2, rng)


def descend_on_checkpoints(
    policy: Policy, checkpoints: Sequence[Checkpoint], rate: float, rng: np.random.Generator
) -> None:
    def step_loss() -> Tensor:
        return blend_loss(policy, [checkpoints[n] for n in rng.integers(len(checkpoints), size=16)])

    _descend("blender", policy.blender, step_loss, max(len(checkpoints) // 2, 1), 1e-2 * rate)


def _fit_head(policy: Policy, rollouts: Sequence[Rollout], rate: float, rng: np.random.Generator) -> None:
    """Cross-entropy on held-back items, which also calibrates the probabilities."""
    head = PoolHead(lambda: policy)

    def loss_of(rollout: Rollout) -> Tensor:
        order = rollout.order
        if rng.random() < RANDOM_SHARE:
            others = np.setdiff1d(np.arange(rollout.problem.pool.shape[1]), rollout.problem.known)
            order = torch.tensor([*rollout.problem.known, *rng.permutation(others)][: 2 * len(order)])
        sizes = torch.from_numpy(rng.integers(min(rollout.problem.ways, len(order)), len(order) + 1, (3, 1)))
        rows = order.masked_fill(torch.arange(len(order)) >= sizes, NO_ROW)
        beliefs, truth = rollout.beliefs(head, rows), rollout.truth(len(rows))
        seen = beliefs.seen().gather(1, truth)
        return (beliefs.loss(truth) * seen).sum() / seen.sum().clamp(min=1)

    def step_loss() -> Tensor:
        return torch.stack([loss_of(rollouts[n]) for n in rng.integers(len(rollouts), size=SETS_PER_STEP)]).mean()

    _descend("head", policy.head, step_loss, 3 * len(rollouts) // 2, 6e-3 * rate)


def _fit_ranker(policy: Policy, lookaheads: Sequence[Lookahead], rate: float, rng: np.random.Generator) -> None:
    """Regress each candidate's gain, centred within its step."""
    if not lookaheads:
        return
    features, gains = torch.stack([t.features for t in lookaheads]), torch.stack([t.gains for t in lookaheads])
    gains = gains - gains.mean(1, keepdim=True)
    # Late steps gain little, and would otherwise teach nothing.
    scale = (gains.std(1, keepdim=True) + 0.003).rsqrt()

    def step_loss() -> Tensor:
        steps = rng.integers(len(lookaheads), size=64)
        predicted = policy.ranker(features[steps])[..., 0]
        return (predicted - predicted.mean(1, keepdim=True) - 5 * scale[steps] * gains[steps]).square().mean()

    _descend("ranker", policy.ranker, step_loss, max(len(lookaheads) // 2, 1), 3e-3 * rate)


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
