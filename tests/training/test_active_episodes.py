import itertools

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy
from torch import nn

import fewlabel
from fewlabel.learners import LEARNERS
from fewlabel.training.active_episodes import ActiveSelector
from fewlabel.training.run import Run

SMALL = {"steps": 3, "tasks_per_step": 2, "context_size": 4, "query_size": 6, "validation": 0}


@pytest.fixture
def episodes(monkeypatch):
    """The (context, queries) rows of every training episode."""
    seen, batch = [], Run.next_batch

    def spy(run, count):
        drawn = batch(run, count)
        seen.extend(
            tuple(part[part >= 0].tolist() for part in np.split(rows, [drawn.context_size])) for rows in drawn.rows
        )
        return drawn

    monkeypatch.setattr(Run, "next_batch", spy)
    return seen


@pytest.mark.parametrize("learner", [name for name, cls in LEARNERS.items() if "classes" in cls.kinds])
@pytest.mark.parametrize(("context", "query"), list(itertools.product(["random", "entropy", "auto"], repeat=2)))
def test_every_combination_counts_its_labels(blobs, episodes, learner, context, query):
    options = SMALL | {"context_strategy": context, "query_strategy": query, "balanced": False, "inner_lr": 0.01}
    history = fewlabel.train(blobs(8), learner, **options).history
    assert [(len(c), len(q), len({*c, *q})) for c, q in episodes] == [(4, 6, 10)] * 6
    assert history.labels_used == len({row for sides in episodes for side in sides for row in side})


def test_the_picks_are_algorithm_1_and_the_top_of_one_ranking(blobs, episodes, monkeypatch):
    candidates, start = [], ActiveSelector.__init__
    monkeypatch.setattr(
        ActiveSelector, "__init__", lambda self, rows, *rest: candidates.extend(rows) or start(self, rows, *rest)
    )
    data, layer = blobs(5, width=2, spread=1.0), nn.Linear(2, 2, bias=False)
    layer.weight.data = torch.eye(2) / 4
    options = {"context_strategy": "entropy", "query_strategy": "entropy", "context_size": 8, "lr": 0}
    fewlabel.train(data, backbone=layer, standardize=False, balanced=False, **SMALL | options)

    def are_the_top(picks, pool, labelled):
        """By their entropies, since those that differ only by rounding are ties."""
        x, y = data.x.astype(float) / 4, data.y[labelled]
        prototypes = np.array([x[labelled][y == name].mean(0) for name in set(y)])
        doubt = entropy(softmax(-((x[:, None] - prototypes) ** 2).sum(-1), 1), axis=1)
        top = np.sort(doubt[np.setdiff1d(pool[pool >= 0], labelled)])[-len(picks) :]
        return np.allclose(np.sort(doubt[picks]), top, rtol=1e-5)

    for pool, (context, queries) in zip(candidates, episodes, strict=True):
        informed = [n for n in range(8) if len(set(data.y[context[:n]])) > 1]
        assert informed and all(are_the_top([context[n]], pool, context[:n]) for n in informed)
        assert len(queries) == 6 and are_the_top(queries, pool, context)


@pytest.mark.parametrize(
    ("context", "query", "sample"), [("entropy", "random", None), ("random", "entropy", None), ("auto", "entropy", 9)]
)
def test_balanced_episodes_are_stratified_whatever_picks_them(blobs, episodes, context, query, sample):
    data, options = blobs(3), {"context_strategy": context, "query_strategy": query, "query_sample": sample}
    fewlabel.train(data, **SMALL | options | {"context_size": 6, "query_size": 9, "steps": 1})
    counts = [[np.unique(data.y[side], return_counts=True)[1].tolist() for side in sides] for sides in episodes]
    assert counts == [[[2, 2, 2], [3, 3, 3]]] * 2


def test_the_59_trick_lies_between_random_and_the_top(blobs, episodes):
    data, options = blobs(5, each=60, spread=2.0), {"steps": 1, "query_size": 20, "balanced": False}
    for sample in (None, 1000, 59, 1):
        fewlabel.train(data, query_strategy="entropy", query_sample=sample, **SMALL | options)
    top, everything, trick, single = (set(queries) for _, queries in episodes[::2])
    assert everything == top and 20 > len(trick & top) > len(single & top) + 5


@pytest.mark.parametrize("strategy", ["random", "entropy"])
def test_disjoint_episodes_reuse_items_only_when_they_run_out(blobs, strategy):
    options = SMALL | {"disjoint": True, "query_strategy": strategy, "context_size": 5, "query_size": 5}
    history = fewlabel.train(blobs(5, each=40), **options | {"steps": 10}).history
    assert (history.labels_used, history.reused_share) == (200, 0)
    history = fewlabel.train(blobs(5, each=40), **options | {"steps": 20}).history
    assert (history.labels_used, history.reused_share) == (200, 0.5)


@pytest.mark.parametrize("strategy", ["random", "entropy"])
@pytest.mark.parametrize("runs_out", ["candidate set", "class", "task", "side"])
def test_disjoint_episodes_go_where_unused_items_are_left(blobs, strategy, runs_out):
    tasks = fewlabel.linear_tasks(16, 20)
    data, options = {
        "candidate set": (blobs(8, each=40), {"balanced": False}),
        "class": (blobs(16, each=20), {"ways": 2}),
        "task": (tasks, {"learner": "maml"}),
        "side": (fewlabel.Dataset(tasks.x, tasks.y, tasks.task, time=np.arange(320)), {"learner": "maml"}),
    }[runs_out]
    options |= {"disjoint": True, "query_strategy": strategy, "context_size": 10, "query_size": 10, "inner_lr": 0.01}
    history = fewlabel.train(data, **SMALL | options | {"steps": 5}).history
    assert (history.labels_used, history.reused_share) == (200, 0)


def test_selection_embeds_each_candidate_once(blobs):
    class Counting(nn.Linear):
        def forward(self, x):
            sizes.append(len(x))
            return super().forward(x)

    sizes = []
    options = {"steps": 1, "tasks_per_step": 1, "context_strategy": "entropy", "query_strategy": "entropy"}
    fewlabel.train(blobs(5), backbone=Counting(8, 4), **SMALL | options)
    assert sizes == [2, 150, 10]  # a probe of its width, the candidates, and the step


def test_active_episodes_respect_time(episodes):
    data = fewlabel.linear_tasks(3, 40)
    data = fewlabel.Dataset(data.x, data.y, data.task, time=np.arange(120))
    fewlabel.train(data, "maml", **SMALL, context_strategy="variance", query_strategy="entropy")
    assert len(episodes) == 6 and all(max(context) < min(queries) for context, queries in episodes)


@pytest.mark.parametrize("learner", ["protonet", "maml", "ridge"])
def test_an_oracle_is_asked_once_for_each_label_even_after_a_crash(blobs, learner):
    kind = "classes" if learner == "protonet" else "number"
    truth = blobs(18, each=100) if kind == "classes" else fewlabel.linear_tasks(6, 300)
    pool = fewlabel.Dataset(truth.x, task=np.arange(1800) // 300, ids=[f"i{n}" for n in range(1800)], kind=kind)
    asked, crashes = [], [True]

    def oracle(ids):
        if len(asked) > 20 and crashes and crashes.pop():
            raise ConnectionError
        asked.extend(ids)
        return [truth.y[int(item[1:])] for item in ids]

    options = SMALL | {"oracle": oracle, "context_strategy": "auto", "validation": 0.2, "checkpoint": "run"}
    with pytest.raises(ConnectionError):
        fewlabel.train(pool, learner, **options)
    history = fewlabel.train(pool, learner, **options).history
    assert history.labels_used == len(asked) == len(set(asked)) < 900
    assert history.validation_labels > 0
