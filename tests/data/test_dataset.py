import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import Dataset, FewlabelError

X = np.eye(3)


@pytest.mark.parametrize(
    ("y", "kind", "labelled"),
    [
        (["a", None, "NA"], "classes", [True, False, True]),
        ([0.5, np.nan, 2], "number", [True, False, True]),
        ([0.0, 2.0, np.nan], "classes", [True, True, False]),
        (pd.array([1, None, 0], dtype="Int64"), "classes", [True, False, True]),
        (["007", "7", np.nan], "classes", [True, True, False]),
        (None, None, [False] * 3),
    ],
)
def test_kind_and_missing_labels(y, kind, labelled):
    data = Dataset(X, y)
    assert (data.kind, data.labelled.tolist()) == (kind, labelled)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": X, "y": [1, 2, 3], "task": [0, 0, 1]}, "--kind"),
        ({"x": X, "y": [1, 2]}, "each of 3 items"),
        ({"x": X, "ids": [1, 1, 2]}, "id 1 belongs to several"),
        ({"x": X, "y": ["a", "b", "c"], "kind": "number"}, "'a' is not a finite number"),
        ({"x": X, "kind": "numbers"}, "Did you mean 'number'"),
        ({"x": X, "task": ["a", None, "b"]}, "Item 1 has no value"),
        ({"x": [1.0, 2.0]}, "2-D"),
        ({"x": [[1.0], [np.inf]]}, "Row 1"),
        ({"x": []}, "non-empty"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(FewlabelError, match=message):
        Dataset(**arguments)


def test_linear_tasks_have_the_stated_noise_and_spread():
    data = fewlabel.linear_tasks(400, 60, inputs=4, noise=0.3, spread=0.8, mean=0.5)
    fits = [np.linalg.lstsq(data.x[rows], data.y[rows]) for rows in data.rows_by_task().values()]
    weights = np.array([fit[0] for fit in fits])
    assert weights.mean() == pytest.approx(0.5, abs=0.03)
    assert weights.var(0).sum() == pytest.approx(0.8**2, rel=0.1)
    assert np.mean([fit[1] / 56 for fit in fits]) == pytest.approx(0.3**2, rel=0.05)


def test_sinusoids_have_amplitude_and_phase_in_range():
    data = fewlabel.sinusoid_tasks(50, 10)
    for rows in data.rows_by_task().values():
        (cosine, sine), residual, *_ = np.linalg.lstsq(
            np.hstack([np.sin(data.x[rows]), np.cos(data.x[rows])]), data.y[rows]
        )
        assert residual < 1e-8 and 0.1 <= np.hypot(cosine, sine) <= 5 and sine >= 0
