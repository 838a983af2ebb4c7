import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewlabel import FewLabelClassifier


@pytest.mark.parametrize("missing", [-1, np.nan])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_cross_validation_of_a_pipeline_with_unlabelled_rows(blobs, missing):
    data = blobs(classes=3)
    y = np.where(np.arange(90) % 3, missing, np.arange(90) // 30)
    folds = 3 if missing == -1 else KFold(3, shuffle=True, random_state=0)
    pipeline = make_pipeline(StandardScaler(), FewLabelClassifier(minus_one="unlabelled"))
    assert cross_val_score(pipeline, data.x, y, cv=folds).tolist() == [1] * 3


def test_minus_one_among_other_classes_is_never_dropped_in_silence(blobs):
    x, y = blobs(classes=3).x, np.repeat([-1, 0, 1], 30)
    with pytest.raises(ValueError, match="minus_one"):
        FewLabelClassifier().fit(x, y)
    assert FewLabelClassifier(minus_one="class").fit(x, y).predict(x).tolist() == y.tolist()


def test_sparse_features_frames_and_texts(tiny_encoders):
    texts, y = ["red apple", "green apple", "fast car", "slow car"], ["fruit", None, "vehicle", None]
    expected = ["fruit", "fruit", "vehicle", "vehicle"]
    assert make_pipeline(TfidfVectorizer(), FewLabelClassifier()).fit(texts, y).predict(texts).tolist() == expected
    frame = pd.DataFrame({"wheels": [0, 0, 4, 4], "grown": ["yes", "yes", "no", "no"]})
    assert FewLabelClassifier().fit(frame, y).predict(frame[::-1]).tolist() == expected[::-1]
    assert FewLabelClassifier(encoder=tiny_encoders.text).fit(texts, y).score(texts, y) == 1


def test_scikit_learns_conventions(blobs):
    data, signs = blobs(classes=2), np.repeat([-1, 1], 30)
    search = GridSearchCV(FewLabelClassifier(), {"head": ["pool", "centroid"]}, scoring="roc_auc", cv=2).fit(
        data.x, signs
    )
    assert search.best_score_ == 1 and search.classes_.tolist() == [-1, 1]
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(data.x)


FAVOURS_RARE = {"check_classifiers_train": "A rare class is named with less than the highest probability."}


def test_it_decides_as_its_predictor_does():
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = x[:, 0] + np.random.default_rng(1).normal(size=300) > 2
    fitted = FewLabelClassifier().fit(x, y)
    assert fitted.predict(x).tolist() == fitted.predictor_.predict(x).tolist()
    assert fitted.predict(x).sum() > fitted.predict_proba(x).argmax(1).sum()


@parametrize_with_checks([FewLabelClassifier()], expected_failed_checks=lambda _: FAVOURS_RARE)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_fitted_estimator_is_dumped_by_joblib(blobs):
    data = blobs(classes=2)
    joblib.dump(FewLabelClassifier().fit(data.x, data.y), "fitted.joblib")
    loaded = joblib.load("fitted.joblib")
    assert loaded.n_features_in_ == 8 and loaded.score(data.x, data.y) == 1
