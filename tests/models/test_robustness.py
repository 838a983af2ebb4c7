"""One bad cell or label costs almost nothing."""

import logging

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import fewlabel
from fewlabel import ActiveTask, DataWarning, FewlabelError

RNG = np.random.default_rng(0)
POOL = pd.DataFrame(RNG.normal(size=(400, 3)), columns=list("abc")).assign(id=range(400))
SIGNAL = (POOL.a + 0.5 * POOL.b + 0.2 * RNG.normal(size=400)).to_numpy()
PRICES = 1000 * np.exp(SIGNAL / 2)


def taught(y, pool=POOL, labels=80, **options):
    task = ActiveTask(pool, **options)
    task.tell(dict(enumerate(y[:labels])))
    return task


def fit(task, y, pool=POOL):
    return r2_score(y[100:], task.predictor().predict(pool[100:]))


def test_one_wild_cell():
    wild = POOL.assign(a=POOL.a.mask(POOL.index == 90, 99999))
    assert fit(taught(SIGNAL, wild), SIGNAL) > fit(taught(SIGNAL), SIGNAL) - 0.01


@pytest.mark.parametrize("factor", [100, 0])
def test_one_wild_price_is_left_out_and_named(factor):
    task = taught(np.where(POOL.index == 5, factor * PRICES, PRICES))
    assert fit(task, PRICES) > fit(taught(PRICES), PRICES) - 0.02 and task.review().suspects[0].id == 5


def test_an_offset_changes_nothing_and_equal_labels_have_no_error():
    assert fit(taught(SIGNAL + 1.7e9), SIGNAL + 1.7e9) == pytest.approx(fit(taught(SIGNAL), SIGNAL), abs=0.01)
    for number in (7.5, 1.7e9):
        review = taught(np.full(60, number), kind="number").review()
        assert review.curve.value < 0.01 and review.reason.code == "one number"


def test_a_common_code_for_unknown():
    wild = POOL.assign(a=POOL.a.mask(POOL.index >= 360, 99999))
    assert r2_score(SIGNAL[100:360], taught(SIGNAL, wild).predictor().predict(wild[100:360])) > 0.9


@pytest.mark.parametrize(
    "column",
    [np.where(POOL.index < 110, PRICES / 50, np.nan), np.where(POOL.index < 100, PRICES / 50, 0), 1000 + 10 * POOL.id],
    ids=["filled a little ahead", "a formula on the label", "a counter in tens"],
)
def test_a_column_that_new_items_will_not_have_in_the_same_way_is_left_out(column):
    POOL.assign(extra=column, label=np.where(POOL.index < 100, PRICES, np.nan)).to_csv("pool.csv", index=False)
    predicted = fewlabel.Project("pool.csv", kind="number").predict(POOL[100:]).label
    assert r2_score(PRICES[100:], predicted) > 0.9


def test_few_whole_numbers_are_also_categories_however_they_are_written():
    codes = np.array([2134, 2139, 10001, 10002, 30301, 30305, 60601, 60602, 73301, 73344, 94103, 94105])
    pool = POOL.assign(zip=[f"{code:05}" for code in codes[POOL.index % 12]])
    y = np.where(POOL.index % 2, "odd", "even")
    for rows in (pool, pool.assign(zip=pool.zip.astype(int))):
        predictor = taught(y, rows).predictor()
        assert np.mean(predictor.predict(pool.assign(zip=pool.zip.astype(int))) == y) > 0.97


def test_ratings_stay_on_their_scale_and_their_order_helps():
    ratings = (3 + 1.3 * SIGNAL + 0.5 * RNG.normal(size=400)).round().clip(1, 5).astype(int)
    interval = taught(ratings, kind="number").predictor().predict_interval(POOL)
    assert interval.min() == 1 and interval.max() == 5
    ordered, plain = (
        taught(ratings, labels=40, kind=kind).predictor().predict(POOL) for kind in ("ordered", "classes")
    )
    assert np.abs(ordered - ratings).mean() < np.abs(plain - ratings).mean() and set(ordered) <= {1, 2, 3, 4, 5}
    assert "--kind ordered" in str(fewlabel.Project(POOL.assign(label=ratings), store="a.db", kind="classes").status())


def test_named_grades_need_their_order():
    grades = np.array(["low", "mid", "high"])[np.searchsorted([-0.5, 0.5], SIGNAL)]
    with pytest.raises(FewlabelError, match="List the classes in their order"):
        taught(grades, kind="ordered")
    predictor = taught(grades, kind="ordered", classes=["low", "mid", "high"]).predictor()
    assert predictor.classes_.tolist() == ["low", "mid", "high"] and np.mean(predictor.predict(POOL) == grades) > 0.8


def test_a_seventh_of_new_items_from_elsewhere_is_noticed():
    project = fewlabel.Project(POOL.assign(label=pd.Series(SIGNAL[:60])), store="a.db")
    new = pd.DataFrame(RNG.normal(size=(500, 3)), columns=list("abc"))
    with pytest.warns(DataWarning, match="unlike the pool's"):
        project.predict(new.assign(c=new.c + 6 * (new.index < 70)))


def test_skipped_random_items_do_not_flatter_the_estimate():
    y = np.where((POOL.a > 0) ^ ((POOL.b > 0.5) & (RNG.random(400) < 0.5)), "yes", "no")
    task = ActiveTask(POOL)
    drawn = task.audit(150)
    task.tell({row: y[row] for row in drawn if POOL.b[row] <= 0.5})
    task.skip(row for row in drawn if POOL.b[row] > 0.5)
    curve = task.review().curve
    assert curve.low < np.mean(task.predictor().predict(POOL) == y) < curve.high and "skipped" in curve.caveat


def test_spellings_of_a_class_are_one_class():
    assert taught(["Spam", "spam ", "ham"]).labels == {0: "Spam", 1: "Spam", 2: "ham"}


def test_a_huge_number_is_refused_by_its_row():
    with pytest.raises(FewlabelError, match=r"row 7.*more than a model can take"):
        taught(SIGNAL, POOL.assign(a=POOL.a.mask(POOL.index == 7, 1e300)))
    with pytest.raises(FewlabelError, match=r"1e\+300.*more than a model can take"):
        taught([1.5, 1e300])


@pytest.mark.parametrize(("head", "said"), [(None, "Tasks are shared"), ("centroid", "own labels alone")])
def test_the_log_says_whether_tasks_share(caplog, head, said):
    caplog.set_level(logging.INFO, "fewlabel")
    fewlabel.Project(POOL.assign(shop=POOL.index % 2), store="a.db", task="shop", head=head).select(2)
    assert said in caplog.text and ("Tasks are shared" in caplog.text) == (head is None)


def test_an_unknown_separate_task_is_named():
    pool = POOL.assign(shop=np.where(POOL.index % 2, "north", "south"), label=pd.Series(SIGNAL[:60]))
    with pytest.raises(FewlabelError, match="west"):
        fewlabel.Project(pool, store="a.db", task="shop", separate=True).predict(pool.assign(shop="west"))
