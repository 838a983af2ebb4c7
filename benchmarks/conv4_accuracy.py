"""Conv4 ProtoNet from scratch, scored on classes that it never saw.

python benchmarks/conv4_accuracy.py omniglot|cifar [CHECKPOINT_FOLDER]
"""

import logging
import resource
import sys
import time

import numpy as np
from shared import data_file, with_interval

import fewlabel

EPISODES, QUERIES = 600, 15
SETS = {
    "omniglot": {
        "file": "omniglot.parquet",
        "splits": ("split=background", "split=evaluation"),
        "shots": 1,
        "options": {
            "image_size": 28,
            "ways": 40,
            "context_size": 40,
            "query_size": 120,
            "augment": ["shift", "turn"],
        },
    },
    "cifar": {
        "file": "cifar100.parquet",
        "splits": ("fewshot_split=train", "fewshot_split=test"),
        "shots": 5,
        "options": {"ways": 12, "context_size": 60, "query_size": 72, "augment": ["shift", "flip"]},
    },
}


def five_way_accuracy(model, data, shots):
    rng = np.random.default_rng(0)
    by_class = [np.flatnonzero(data.y == name) for name in sorted(set(data.y))]
    for _ in range(EPISODES):
        classes = rng.choice(len(by_class), 5, replace=False)
        rows = np.stack([rng.choice(by_class[n], shots + QUERIES, replace=False) for n in classes])
        context, queries = data.take(rows[:, :shots].ravel()), data.take(rows[:, shots:].ravel())
        yield np.mean(fewlabel.ActiveTask(context, model).predictor().predict(queries) == queries.y)


def main(name, checkpoint=None):
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    setting, start = SETS[name], time.perf_counter()
    train, test = (fewlabel.read(data_file(setting["file"]), where=split) for split in setting["splits"])
    model = fewlabel.train(
        train,
        backbone="conv4",
        steps=3000,
        tasks_per_step=1,
        validation=0.1,
        checkpoint=checkpoint,
        **setting["options"],
    )
    print(model.history, f"\nTrained in {(time.perf_counter() - start) / 60:.0f} minutes.")
    accuracy = list(five_way_accuracy(model, test, setting["shots"]))
    print(f"{name} 5-way {setting['shots']}-shot accuracy: {with_interval(accuracy, '.2%')}")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
