"""What a few lines of scikit-learn would get from the same labels."""

import warnings

import numpy as np

from fewlabel.data.episodes import NO_ROW, Episodes
from fewlabel.data.kinds import Kind

PENALTIES = np.geomspace(1e-2, 1e4, 13)


def plain_name(kind: Kind) -> str:
    return "logistic regression" if kind.has_classes else "ridge"


def plain_predictions(kind: Kind, x: np.ndarray, y: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """`y` is as `kind.targets` gives it. Each of its columns, if it has several, gets a model of its own."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, RidgeCV

    if y.ndim == 2:
        return np.column_stack([plain_predictions(kind, x, column, queries) for column in y.T])
    if (y == y[0]).all():
        return np.full(len(queries), y[0])
    model = LogisticRegression() if kind.has_classes else RidgeCV(PENALTIES)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")  # which few labels make large
        return np.asarray(model.fit(x.astype(float), y).predict(queries))


def plain_errors(
    kind: Kind, x: np.ndarray, y: np.ndarray, episodes: Episodes, budgets: list[int], rng: np.random.Generator
) -> np.ndarray:
    """[episodes, budgets], each episode by itself on random labels of its pool."""
    errors = []
    for pool, query in zip(real_rows(episodes.context), real_rows(episodes.query), strict=True):
        order = rng.permutation(pool)
        predictions = (plain_predictions(kind, x[order[:n]], y[order[:n]], x[query]) for n in budgets)
        errors.append([kind.error(predicted, y[query]) for predicted in predictions])
    return np.array(errors)


def real_rows(rows: np.ndarray) -> list[np.ndarray]:
    """Each episode's rows, without the padding."""
    return [own[own != NO_ROW] for own in rows]
