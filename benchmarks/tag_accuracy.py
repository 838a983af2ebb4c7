"""Micro F1 on tags, beside random labels with a logistic regression for each tag.

The baseline is the best in hindsight, for each budget, of the encoder's vectors and TF-IDF at four thresholds.
"""

import argparse
import warnings

import numpy as np
from everyday import centred
from shared import everyday_sets, halves, label, with_interval
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import fewlabel

BUDGETS, THRESHOLDS = [50, 100, 200], [0.2, 0.3, 0.4, 0.5]


def micro_f1(truth, predicted):
    return 100 * f1_score(truth, predicted, average="micro")


def at_random(x, y, seed):
    """[THRESHOLDS, BUDGETS]"""
    (pool, held), model = halves(len(y), seed), OneVsRestClassifier(LogisticRegression(C=30, class_weight="balanced"))
    beliefs = [model.fit(x[pool[:n]], y[pool[:n]]).predict_proba(x[held]) for n in BUDGETS]
    return [[micro_f1(y[held], belief > threshold) for belief in beliefs] for threshold in THRESHOLDS]


def chosen(texts, tags, columns, seed):
    pool, held = halves(len(tags), seed)
    task = fewlabel.ActiveTask(texts[pool].tolist(), kind="tags", classes=list(columns.classes_), seed=seed)
    truth = [tags[row] for row in pool]
    made = [label(task, truth, n, batch=10).predictor().predict(texts[held].tolist()) for n in BUDGETS]
    return [micro_f1(columns.transform(tags)[held], columns.transform(predicted)) for predicted in made]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    warnings.simplefilter("ignore")
    for name, items, cells, _ in everyday_sets("tags"):
        texts, tags = items.text.to_numpy(), [[] if cell == "none" else cell.split("; ") for cell in cells]
        columns = MultiLabelBinarizer().fit(tags)
        views = centred(fewlabel.embed(texts.tolist())), TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
        random = np.array([np.vstack([at_random(x, columns.transform(tags), seed) for x in views]) for seed in seeds])
        best = random[:, random.mean(0).argmax(0), range(len(BUDGETS))]
        ours = np.array([chosen(texts, tags, columns, seed) for seed in seeds])
        lead = with_interval((ours - best).mean(1), ".1f")
        print(f"{name} at {BUDGETS} labels: {ours.mean(0).round(1)}, baseline {best.mean(0).round(1)}, lead {lead}")
