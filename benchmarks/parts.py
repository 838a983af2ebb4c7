"""What each part of the default earns, in points, on the sets that were set aside and on the clusters' test classes.

An expert is taken out of the blend, and the blender is trained again without it on the development sets. So the others
can make up for it. Without the blender, one set of weights is trained for all problems. The ranker is replaced by the
process's own picks. Numbers have no blender, so their trees are simply given no weight.
"""

import argparse
import copy
import warnings
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import torch
from shared import data_file, embeddings, halves, label, points, practice_files, task_on, unseen_sets, with_interval
from ship_policy import clusters, everyday, source_of
from trust import episode

import fewlabel
from fewlabel.models.heads.ensemble import LEAST_SHARE, Ensemble
from fewlabel.policy.networks import EXPERTS, OFFSETS, SHIPPED, Policy
from fewlabel.training.policy.blending import checkpoints_of, score
from fewlabel.training.policy.everyday import draw_any_problem, varied_problem
from fewlabel.training.policy.fitting import descend_on_checkpoints
from fewlabel.training.policy.problems import draw_problem
from fewlabel.training.policy.sources import Source

CLUSTERS = ("banking77", "clinc150", "cifar100")
PARTS = {
    "nothing": (),
    "the pool head": ("clusters", "cluster_share"),
    "the process": ("process", "log_process"),
    "the trees": ("forest",),
    "the blender": (),
}


def without(part, checkpoint):
    kept = torch.tensor([name not in PARTS[part] for name in (*EXPERTS, *OFFSETS)])
    evidence = {name: value * (part != "the blender") for name, value in checkpoint.evidence.items()}
    return replace(checkpoint, scores=checkpoint.scores * kept, evidence=evidence)


@torch.no_grad()
def decided(policy, checkpoint):
    blend = policy.blend(checkpoint.evidence)
    logits = checkpoint.scores @ blend.weights[0]
    deciding = logits - blend.rare_emphasis * (checkpoint.weights @ logits.softmax(1) + LEAST_SHARE).log()
    return 100 * float(score(torch.eye(logits.shape[1])[deciding.argmax(1)], checkpoint))


def experts(episodes, rng):
    shipped, sources = Policy.load(SHIPPED), [*clusters(), *everyday()]
    practice = [c for _ in range(3 * episodes) for c in checkpoints_of(draw_any_problem(sources, rng), shipped, rng)]
    files = (fewlabel.read(data_file(f"embeddings/{n}.npz"), where="fewshot_split=test") for n in CLUSTERS)
    tasks = [task for data in files for task in Source.of(data, None).clusters()]
    problems = {"clusters": [draw_problem(tasks, 0, rng) for _ in range(episodes)]}
    for group, folders in (("tables", ["tables"]), ("texts", ["texts", "languages"])):
        unseen = [source_of(path) for folder in folders for path in practice_files(folder, set_aside=True)]
        problems[group] = [varied_problem(unseen[n % len(unseen)], rng) for n in range(episodes)]
    tests = {group: [*filter(None, (checkpoints_of(p, shipped, rng) for p in own))] for group, own in problems.items()}
    for part in PARTS:
        policy = copy.deepcopy(shipped)
        descend_on_checkpoints(policy, [without(part, c) for c in practice], 0.5, np.random.default_rng(0))
        scores = {g: [np.mean([decided(policy, without(part, c)) for c in run]) for run in tests[g]] for g in tests}
        if part == "nothing":
            whole = scores
        else:
            print(f"{part}:", *(f"{g} {with_interval(np.subtract(whole[g], scores[g]), '.1f')};" for g in tests))


def ranker(episodes):
    def earned(items, pool, y, held, labels, batch, seed):
        def scored():
            task = label(task_on(items, pool, kind="classes", seed=seed), y[pool], labels, batch)
            return points(y[held], task.predictor().predict(getattr(items, "iloc", items)[held]))

        with patch.object(Ensemble, "clusters_lead", False):
            by_the_process = scored()
        return scored() - by_the_process

    sets, gains = [embeddings(name, "test") for name in CLUSTERS], {"clusters": []}
    for seed in range(episodes):
        x, y = sets[seed % len(sets)]
        pool, held = episode(x, y, 5, np.random.default_rng(seed))
        gains["clusters"].append(earned(x, pool, y, held, 10, 2, seed))
    for name, items, y, _ in unseen_sets("tables", "texts", "languages"):
        for seed, (pool, held) in enumerate(halves(len(y), seed) for seed in range(2)):
            gains.setdefault("tables" if "tables" in name else "texts", []).append(
                earned(items, pool, y, held, 50, 10, seed)
            )
    print("the ranker:", *(f"{group} {with_interval(values, '.1f')};" for group, values in gains.items()))


def trees_for_numbers():
    gains = {}
    for name, items, y, kind in unseen_sets("numbers"):
        for seed, (pool, held) in enumerate(halves(len(y), seed) for seed in range(5)):
            predictor = label(task_on(items, pool, kind=kind, seed=seed), y[pool], 100, 10).predictor()
            whole = points(y[held], predictor.predict(items.iloc[held]))
            with patch("fewlabel.models.heads.process.FOREST_WEIGHT", 0):
                gains.setdefault(name, []).append(whole - points(y[held], predictor.predict(items.iloc[held])))
    mean, most = with_interval(np.ravel([*gains.values()]), ".1f"), max(map(np.mean, gains.values()))
    print(f"the trees: numbers {mean}, and {most:.1f} on the set where they earn most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=44, help="for each kind of data")
    warnings.simplefilter("ignore")
    experts(episodes := parser.parse_args().episodes, np.random.default_rng(0))
    ranker(episodes)
    trees_for_numbers()
