"""fewlabel's classifier as a scikit-learn estimator."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel.data.columns import objects, plain
from fewlabel.data.dataset import Dataset
from fewlabel.modelling.active_task import ActiveTask


class FewLabelClassifier(ClassifierMixin, BaseEstimator):
    """Fits to vectors, texts, images or a DataFrame, and learns from the unlabelled rows too.

    A row is unlabelled if its y is None, NaN or, as in scikit-learn, -1; but labels of -1 and 1
    alone are two classes.

    >>> FewLabelClassifier().fit([[0], [1], [8], [9]], [5, -1, -1, 7]).predict([[2], [7]])
    array([5, 7])

    Args:
        model: What `train` gave, or its folder.
        head: What predicts from the labels: a name, or a Head.
        encoder: A Hugging Face model or a folder, for texts or images.
        device: cpu, cuda, cuda:N, mps or auto.
    """

    def __init__(self, model: Any = None, head: Any = "auto", encoder: str | None = None, device: str = "cpu") -> None:
        self.model, self.head, self.encoder, self.device = model, head, encoder, device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any) -> "FewLabelClassifier":
        """Learn from the labelled rows, and from where the others lie.

        Args:
            X: The items.
            y: A class for each, or none.
        """
        items, y = (
            self._items(X, reset=True),
            column_or_1d(y if hasattr(y, "__array__") else np.array(y, object), warn=True),
        )
        self._minus_one_is_a_class = set(map(plain, y)) - {None} == {-1, 1}
        labels = self._labels(y)
        check_classification_targets([label for label in labels if isinstance(label, float)])
        data = Dataset(items, labels, kind="classes")
        self.predictor_ = ActiveTask(
            data, self.model, head=self.head, encoder=self.encoder, device=self.device
        ).predictor()
        self.classes_ = self.predictor_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each item, as scikit-learn expects. `predictor_.predict` favours rare classes.

        Args:
            X: The items.
        """
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> np.ndarray:
        """[items, classes] probabilities.

        Args:
            X: The items.
        """
        check_is_fitted(self)
        return self.predictor_.predict_proba(self._items(X, reset=False)).astype(np.float32)  # their real precision

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label.

        Args:
            X: The items.
            y: A class for each, or none.
            sample_weight: How much each row counts.
        """
        predicted, truth = self.predict(X), self._labels(np.ravel(y))
        weights = np.not_equal(truth, objects([None])) * (1.0 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average(predicted == truth, weights=weights)) if weights.any() else float("nan")

    def _labels(self, y: Any) -> np.ndarray:
        missing = () if self._minus_one_is_a_class else (-1, "-1")
        return objects(None if label in missing else label for label in map(plain, y))

    def _items(self, X: Any, reset: bool) -> Any:
        """Vectors are checked as scikit-learn checks them, and the rest by fewlabel."""
        if hasattr(X, "columns"):
            if not reset:
                return X  # read as the columns were in `fit`, in any order
            return validate_data(self, X, skip_check_array=True)
        if not issparse(X) and hasattr(X, "__len__") and any(_is_text_or_image(item) for item in X[:100]):
            return X
        X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan")
        return X.toarray() if issparse(X) else X


def _is_text_or_image(item: Any) -> bool:
    return isinstance(item, str | bytes) or hasattr(item, "__fspath__") or np.ndim(item) > 1
