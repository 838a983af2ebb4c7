"""Shares and targets beside ppi-python and MAPIE (`make peers`), on the same 300 uniformly random labels.

The class in question is each set's second commonest. The peers get a logistic regression: ppi-python its
cross-validated probabilities, and MAPIE one that is fitted to a third of the labels and calibrated on the rest.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from mapie.risk_control import BinaryClassificationController
from ppi_py import ppi_mean_ci
from shared import by_hand, everyday_sets, project_of, with_interval
from sklearn.model_selection import cross_val_predict

LABELS, RECALL = 300, 0.9


def compared(frame, y, seed):
    name, project = pd.Series(y).value_counts().index[1], project_of(frame, kind="classes", seed=seed)
    drawn = project.select(0, audit=LABELS).id.to_numpy()  # with no model yet, all chances are even
    project.record({row: y[row] for row in drawn})
    (x, model), member, rest = by_hand(frame), y == name, np.delete(np.arange(len(y)), drawn)

    ours = project.estimate().set_index("label").loc[name, ["low", "high"]].to_numpy()
    left_out = cross_val_predict(model, x[drawn], member[drawn], cv=10, method="predict_proba")[:, 1]
    predicted = model.fit(x[drawn], member[drawn]).predict_proba(x[rest])[:, 1]
    theirs = np.ravel(ppi_mean_ci(1.0 * member[drawn], left_out, predicted, alpha=0.1))

    project.target(recall={name: RECALL})
    flags = project.predict().label.to_numpy()[rest] == name
    fit, held = np.split(drawn, [LABELS // 3])
    model.fit(x[fit], member[fit])
    controller = BinaryClassificationController(model.predict_proba, "recall", RECALL, fwer_method="fixed_sequence")
    controller.calibrate(x[held], 1 * member[held])
    is_shown = controller.best_predict_param is not None
    their_flags = controller.predict(x[rest]) == 1 if is_shown else np.ones(len(rest), bool)
    for side, (low, high), flagged in (("fewlabel", ours, flags), ("peer", theirs, their_flags)):
        covered, met = low <= member.mean() <= high, flagged[member[rest]].mean() >= RECALL
        yield {"side": side, "covered": covered, "width": high - low, "met": met, "flagged": flagged.mean()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds, sets = range(parser.parse_args().seeds), everyday_sets("texts", "tables")
    warnings.simplefilter("ignore")
    runs = pd.DataFrame(row for _, frame, y, _ in sets for seed in seeds for row in compared(frame, y, seed))
    print(runs.groupby("side").mean().round(3))
    ours, theirs = (runs[runs.side == side].reset_index() for side in ("fewlabel", "peer"))
    print(f"The width over ppi-python's: {with_interval(ours.width / theirs.width, '.2f')}, in {len(ours)} runs")
    print(f"The share flagged, less MAPIE's: {with_interval(ours.flagged - theirs.flagged, '.1%')}")
