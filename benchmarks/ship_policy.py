"""Train the weights behind `auto`, from generated problems, the development sets and three sets' training classes.

The pool head and the ranker take about an hour, and the blender a quarter of that.
"""

import argparse
import logging

import numpy as np
import torch
from shared import data_file, development_files

import fewlabel
from fewlabel.policy.networks import SHIPPED, Policy
from fewlabel.training.policy.fitting import fit_blender, fit_to_clusters
from fewlabel.training.policy.sources import Source


def clusters():
    names = ("banking77", "clinc150", "cifar100")
    return [
        Source.of(fewlabel.read(data_file(f"embeddings/{n}.npz"), where="fewshot_split=train"), None) for n in names
    ]


def source_of(path):
    folder = path.parent.name
    kind, task = "number" if "numbers" in folder else "classes", "task" if "families" in folder else None
    return Source.of(fewlabel.read(path, kind=kind, task=task), None)


def everyday():
    folders = "texts", "languages", "tables", "numbers", "families"
    return [source_of(path) for folder in folders for path in development_files(folder)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blender-only", action="store_true", help="keep the shipped pool head and ranker")
    options, rng = parser.parse_args(), np.random.default_rng(10)
    logging.basicConfig(level=logging.INFO)
    torch.manual_seed(0)
    policy = Policy()
    if options.blender_only:
        kept = {name: t for name, t in Policy.load(SHIPPED).state_dict().items() if not name.startswith("blender")}
        policy.load_state_dict(kept, strict=False)
    else:
        fit_to_clusters(policy, clusters(), 800, True, rng)
    fit_blender(policy, [*clusters(), *everyday()], 800, True, rng)
    policy.save(SHIPPED)
