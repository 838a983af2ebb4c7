"""`ridge` beside statsmodels' MixedLM on new tasks with 5 labels, in 2-fold cross-validation over tasks.

MixedLM is tried with three structures of random effects, and the best on the test tasks stands.
"""

import warnings

import numpy as np
import pandas as pd
from shared import data_file, with_interval
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams

import fewlabel

LABELS, DRAWS, FOLDS = 5, 10, 2
STRUCTURES = ("intercepts", "independent slopes", "correlated slopes")
SETS = {"computers.csv": ("person", "rating", ["profile"]), "exam.csv": ("school", "score", [])}


class WithoutStandardErrors(MixedLM):
    """Predictions need no Hessian, which takes minutes with a dozen correlated slopes."""

    def hessian(self, params):
        return -np.eye(self.k_params), False


def mixed_model(x, y, tasks, slopes, structure):
    """A function that predicts from a new task's context by the best linear unbiased predictor."""
    # A category that these tasks lack would make the fixed effects singular.
    fixed = [0, *np.flatnonzero(np.ptp(x, axis=0))]
    z = x[:, :1] if structure == "intercepts" else x[:, slopes]
    free = (
        MixedLMParams.from_components(np.ones(len(fixed)), np.eye(z.shape[1]))
        if structure == "independent slopes"
        else None
    )
    fit = WithoutStandardErrors(y, x[:, fixed], tasks, z).fit(free=free, method="bfgs", maxiter=60)
    columns = [0] if structure == "intercepts" else slopes

    def predict(context_x, context_y, query_x):
        z = context_x[:, columns]
        kernel = z @ fit.cov_re @ z.T + fit.scale * np.eye(len(z))
        effects = fit.cov_re @ z.T @ np.linalg.solve(kernel, context_y - context_x[:, fixed] @ fit.fe_params)
        return query_x[:, fixed] @ fit.fe_params + query_x[:, columns] @ effects

    return predict


def design(frame, task, others):
    """The inputs after an intercept, and those whose slope can differ between tasks: the ones that vary within them."""
    inputs = pd.get_dummies(frame.drop(columns=[task, *others]), drop_first=True, dtype=float)
    x = np.column_stack([np.ones(len(frame)), (inputs - inputs.mean()) / inputs.std()])
    return x, [0, *(1 + np.flatnonzero(inputs.groupby(frame[task]).std().median() > 0))]


def compare(name, task, label, exclude):
    frame = pd.read_csv(data_file(name))
    data = fewlabel.read(frame, task=task, label=label, exclude=exclude, kind="number")
    (x, slopes), y = design(frame, task, [label, *exclude]), data.y
    rng, errors = np.random.default_rng(0), []
    tasks = list(data.rows_by_task().values())
    for fold in np.array_split(rng.permutation(len(tasks)), FOLDS):
        train = np.concatenate([rows for n, rows in enumerate(tasks) if n not in fold])
        model = fewlabel.train(data.take(train), "ridge", validation=0)
        peers = {s: mixed_model(x[train], y[train], frame[task].values[train], slopes, s) for s in STRUCTURES}
        for n in fold:
            for context, queries in (np.split(rng.permutation(tasks[n]), [LABELS]) for _ in range(DRAWS)):
                predicted = {s: peer(x[context], y[context], x[queries]) for s, peer in peers.items()}
                predicted["ridge"] = (
                    fewlabel.ActiveTask(data.take(context), model).predictor().predict(data.take(queries))
                )
                errors.append({"task": n} | {s: np.mean((p - y[queries]) ** 2) for s, p in predicted.items()})
    errors = pd.DataFrame(errors).groupby("task").mean()
    best = errors.drop(columns="ridge").mean().idxmin()
    change = with_interval((errors.ridge - errors[best]) / errors[best].mean(), ".1%")
    print(
        f"{name}: ridge {errors.ridge.mean():.3f}, MixedLM with {best} {errors[best].mean():.3f}, difference {change}",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, columns in SETS.items():
        compare(name, *columns)
