"""`auto` beside entropy where a trained learner's own head predicts, at 1 to 10 labels a class.

    python benchmarks/learned_heads.py [--split test] [--episodes 100]

Each learner is trained on a set's `train` classes. An episode has five other classes, and labels arrive one by one.
"""

import argparse
import warnings

import numpy as np
from shared import embeddings, with_interval

import fewlabel
from fewlabel.data.episodes import EpisodeSampler
from fewlabel.learners import LEARNERS
from fewlabel.models.pipeline import Pipeline
from fewlabel.selection.strategies import make_strategy
from fewlabel.training.replay import Schedule, replay_alone

SETS, WAYS, EACH, POOL, QUERIES = ("banking77", "cifar100"), 5, (1, 2, 3, 5, 10), 250, 100


def errors(name, learner, strategies, split, episodes, seed):
    """[episodes, labels a class] for each strategy."""
    model = fewlabel.train(fewlabel.Dataset(*embeddings(name, "train")), learner, steps=100, validation=0, seed=seed)
    data, rng, budgets = (
        fewlabel.Dataset(*embeddings(name, split)),
        np.random.default_rng(seed),
        [WAYS * n for n in EACH],
    )
    drawn = EpisodeSampler(data, rng, by_class=True, ways=WAYS).draw(episodes, POOL, QUERIES, rng, balanced=False)
    schedules = {key: Schedule(make_strategy(strategy, data.kind), budgets, 1) for key, strategy in strategies.items()}
    curves = replay_alone(
        Pipeline(model.encoder, model, "model"), data, data.kind, drawn, schedules, budgets, True, seed
    )
    return {key: curves[key].errors for key in strategies}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", default="test")
    parser.add_argument("--episodes", type=int, default=100, help="of each set")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print("Points of accuracy over entropy, with", *EACH, "labels a class")
    for learner in (name for name, known in LEARNERS.items() if "classes" in known.kinds):
        runs = [errors(name, learner, {"entropy": "entropy", "auto": "auto"}, **vars(given)) for name in SETS]
        leads = 100 * np.vstack([run["entropy"] - run["auto"] for run in runs])
        print(f"{learner:10}", *(with_interval(lead, "4.1f") for lead in leads.T), sep="   ", flush=True)
