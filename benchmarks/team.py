"""Wrong labels and several labellers, simulated on the everyday texts and tables.

team.py peers    suspects and the consensus, beside cleanlab and crowd-kit on the same answers (`make peers`)
team.py budget   300 answers from five people, one of them wrong 40% of the time: --votes, one answer an item, or three
team.py scale    the time to record and weigh 25,000 to 100,000 votes
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from shared import by_hand, everyday_sets, halves, project_of, seconds, with_interval
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

import fewlabel

ITEMS, MIXED_TEAM = 1000, np.array([0.05, 0.1, 0.2, 0.3, 0.45])
ANSWERS, BATCH, ONE_CARELESS = 300, 15, [0.05, 0.05, 0.05, 0.05, 0.4]


def slips(codes, rate, classes, rng):
    return np.where(rng.random(len(codes)) < rate, (codes + rng.integers(1, classes, len(codes))) % classes, codes)


def coded_sets():
    return ((frame, pd.factorize(y)[0]) for _, frame, y, _ in everyday_sets("texts", "tables"))


def against_peers(frame, y, rng):
    from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
    from cleanlab.rank import get_label_quality_scores
    from crowdkit.aggregation import DawidSkene, OneCoinDawidSkene

    (x, model), given = by_hand(frame), slips(y, 0.1, y.max() + 1, rng)
    doubt = project_of(frame.assign(label=given), kind="classes").suspects().sort_values("id").doubt
    quality = get_label_quality_scores(given, cross_val_predict(model, x, given, method="predict_proba"))

    item, who = np.array([(n, who) for n in range(len(y)) for who in rng.permutation(5)[: rng.integers(1, 4)]]).T
    votes = pd.DataFrame({"id": item, "who": who, "label": slips(y[item], MIXED_TEAM[who], y.max() + 1, rng)})
    (project := project_of(frame, kind="classes", votes=True)).record(votes)
    wide = votes.pivot(index="id", columns="who", values="label")
    long = votes.set_axis(["task", "worker", "label"], axis=1)
    p = cross_val_predict(model, x, get_majority_vote_label(wide), method="predict_proba")
    found = {
        "fewlabel": pd.Series(project.labels()).astype(int),
        "cleanlab": get_label_quality_multiannotator(wide, p, verbose=False)["label_quality"].consensus_label,
        "crowd-kit": DawidSkene(30).fit_predict(long),
        "crowd-kit, one coin": OneCoinDawidSkene(30).fit_predict(long),
    }
    return {
        ("suspects", "fewlabel"): average_precision_score(given != y, doubt),
        ("suspects", "cleanlab"): average_precision_score(given != y, -quality),
    } | {("consensus", name): np.mean(labels.sort_index() == y) for name, labels in found.items()}


def for_a_budget(frame, y, rng):
    (pool, held), scores = halves(len(y), seed := int(rng.integers(1000))), {}
    answers = [slips(y[pool], rate, y.max() + 1, rng) for rate in ONE_CARELESS]
    items = frame.iloc[pool].reset_index(drop=True).assign(id=range(len(pool)))
    for way, each in (("fewlabel", 1), ("one an item", 1), ("three an item", 3)):
        store = project_of(items).store
        for turn in range(ANSWERS // BATCH):
            # Without votes it asks for new items alone.
            settings = {"kind": "classes", "votes": way == "fewlabel", "who": str(turn % 5), "seed": seed}
            project = fewlabel.Project(items, store=store, **settings)
            batch, people = project.select(BATCH // each).id, [(turn + n) % 5 for n in range(each)]
            rows = [(item, who, answers[who][item]) for item in batch for who in people]
            project.record(pd.DataFrame(rows, columns=["id", "who", "label"]))
        final = fewlabel.Project(items, store=store, votes=True)
        scores["accuracy", way] = np.mean(final.predictor().predict(frame.iloc[held]).astype(int) == y[held])
    return scores


def report(runs):
    runs = pd.DataFrame(runs)
    for measure, side in runs:
        lead = f", ours less it {with_interval(runs[measure, 'fewlabel'] - runs[measure, side])}" * (side != "fewlabel")
        print(f"{measure}, {side}: {runs[measure, side].mean():.3f}{lead}")


def at_scale():
    rng = np.random.default_rng(0)
    for count in (2500, 25_000, 50_000, 100_000):  # the first warms up
        frame = pd.DataFrame(rng.normal(size=(count // 5, 10))).add_prefix("x")
        item, project = np.arange(count) // 5, project_of(frame, kind="classes", votes=True)
        label = slips(1 * (frame.x0.to_numpy() > 0)[item], 0.2, 2, rng)
        votes = pd.DataFrame({"id": item, "who": (item + np.arange(count)) % 50, "label": label})
        recording = seconds(project.record, votes, clock=time.process_time)
        weighing = seconds(project.labels, clock=time.process_time)
        print(f"{count:,} votes: recorded in {recording:.1f} s, weighed in {weighing:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["peers", "budget", "scale"])
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = ((frame, y, np.random.default_rng(seed)) for frame, y in coded_sets() for seed in range(options.seeds))
    if options.part == "peers":
        report([against_peers(frame[:ITEMS], pd.factorize(y[:ITEMS])[0], rng) for frame, y, rng in cases])
    elif options.part == "budget":
        report([for_a_budget(*case) for case in cases])
    else:
        at_scale()
