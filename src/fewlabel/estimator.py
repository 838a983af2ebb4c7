"""fewlabel's classifier as a scikit-learn estimator."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel.active_task import ActiveTask
from fewlabel.data.columns import objects, plain
from fewlabel.data.dataset import Dataset
from fewlabel.errors import FewlabelError, require_choice


class FewLabelClassifier(ClassifierMixin, BaseEstimator):
    """Fits to vectors, texts, images or a DataFrame, and learns from the unlabelled rows too.

    A row is unlabelled if its y is None or NaN. It decides as a `Predictor` does, so a rare class needs less
    probability to be named than a common one.

    >>> FewLabelClassifier().fit([[0], [1], [8], [9]], [5, None, None, 7]).predict([[2], [7]])
    array([5, 7])

    Args:
        model: What `train` gave, or its folder.
        head: What predicts from the labels: a name, or a Head.
        encoder: A Hugging Face model or a folder, for texts or images.
        device: cpu, cuda, cuda:N, mps or auto.
        minus_one: What a label of -1 is: "class", or "unlabelled" as in scikit-learn's semi-supervised models. By
            default it is a class beside 1 alone, and is refused beside others, where it could be either.
    """

    def __init__(
        self,
        model: Any = None,
        head: Any = "auto",
        encoder: str | None = None,
        device: str = "cpu",
        minus_one: str | None = None,
    ) -> None:
        self.model, self.head, self.encoder, self.device, self.minus_one = model, head, encoder, device, minus_one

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
        items = self._items(X, reset=True)
        y = column_or_1d(y if hasattr(y, "__array__") else np.array(y, object), warn=True)
        require_choice("meaning of -1", self.minus_one or "class", ["class", "unlabelled"])
        given = {str(label).removesuffix(".0") for label in map(plain, y) if label is not None}
        if self.minus_one is None and "-1" in given and given != {"-1", "1"}:
            raise FewlabelError(
                'The label -1 could be a class, or mark rows with no label. Pass minus_one="class" or "unlabelled".'
            )
        labels = self._labels(y)
        check_classification_targets([label for label in labels if isinstance(label, float)])
        data = Dataset(items, labels, kind="classes")
        self.predictor_ = ActiveTask(
            data, self.model, head=self.head, encoder=self.encoder, device=self.device
        ).predictor()
        self.classes_ = self.predictor_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each item's class.

        Args:
            X: The items.
        """
        check_is_fitted(self)
        return self.predictor_.predict(self._items(X, reset=False))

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
        missing = (-1, "-1") if self.minus_one == "unlabelled" else ()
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
