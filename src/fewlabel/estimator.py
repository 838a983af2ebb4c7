"""fewlabel's classifier as a scikit-learn estimator."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fewlabel.data.dataset import Dataset, plain
from fewlabel.data.inputs import objects
from fewlabel.selection.active_task import ActiveTask


class FewLabelClassifier(ClassifierMixin, BaseEstimator):
    """Fits to vectors, texts, images or a DataFrame, and learns from the unlabelled rows too.

    A row is unlabelled if its y is None, NaN or, as in scikit-learn, -1; but labels of -1 and 1
    alone are two classes. `score` leaves unlabelled rows out. The parameters are ActiveTask's.

    >>> FewLabelClassifier().fit([[0], [1], [8], [9]], [5, -1, -1, 7]).predict([[2], [7]])
    array([5, 7])
    """

    def __init__(self, model: Any = None, head: str = "auto", encoder: str | None = None, device: str = "cpu") -> None:
        self.model, self.head, self.encoder, self.device = model, head, encoder, device

    def fit(self, X: Any, y: Any) -> "FewLabelClassifier":
        self._minus_one_is_a_class = set(map(plain, y)) - {None} == {-1, 1}
        data = Dataset(_dense(X), self._labels(y), kind="classes")
        task = ActiveTask(data, self.model, head=self.head, encoder=self.encoder, device=self.device)
        self.predictor_ = task.predictor()
        self.classes_ = self.predictor_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.predictor_.predict(Dataset(_dense(X)))

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.predictor_.predict_proba(Dataset(_dense(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        predicted, truth = self.predict(X), self._labels(y)
        weights = np.not_equal(truth, objects([None])) * (1.0 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average(predicted == truth, weights=weights)) if weights.any() else float("nan")

    def _labels(self, y: Any) -> np.ndarray:
        missing = () if self._minus_one_is_a_class else (-1, "-1")
        return objects(None if label in missing else label for label in map(plain, y))


def _dense(X: Any) -> Any:
    return X.toarray() if issparse(X) else X
