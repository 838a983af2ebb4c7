"""What the default heads do on jobs that are not tidy clusters."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch

import fewlabel
from fewlabel import ActiveTask


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("x")
    return frame.assign(colour=rng.choice(["red", "blue", "green"], 400), id=range(400))


def taught(pool, y, labels, **options):
    task = ActiveTask(pool, **options)
    task.tell({row: y[row] for row in range(labels)})
    return task


def test_a_table_whose_label_follows_two_columns(table):
    y = np.where((table.x0.abs() > 0.7) & (table.colour != "red"), "yes", "no")
    ours, clusters = (taught(table, y, 120, head=head) for head in ("auto", "pool"))
    errors = [np.mean(task.predictor().predict(table[120:]) != y[120:]) for task in (ours, clusters)]
    assert errors[0] < min(0.07, errors[1] / 2)
    assert set(list(ours.review().columns)[:2]) == {"x0", "colour"}


def test_a_skewed_price_is_positive_and_its_intervals_cover(table):
    y = np.exp(1.5 * table.x0 + 0.3 * np.random.default_rng(1).normal(size=400)).to_numpy()
    predictor = taught(table, y, 60, kind="number").predictor()
    low, high = predictor.predict_interval(table[60:]).T
    assert low.min() > 0 and np.mean((low <= y[60:]) & (y[60:] <= high)) == pytest.approx(0.9, abs=0.07)
    assert np.median(np.abs(np.log(predictor.predict(table[60:]) / y[60:]))) < 0.3


def test_a_price_far_outside_the_labels_does_not_explode(table):
    y, far = np.exp(table.x0 + table.x1 + table.x2).to_numpy(), table[:1].assign(x0=2.5, x1=2.5, x2=2.5)
    [price] = taught(table, y, 60, kind="number").predictor().predict(far)
    largest = y[:60].max()
    assert largest < price < largest * (1 + 7.5 - np.log(largest))  # the tangent there, at the true logarithm


def test_counts_with_zeros_are_never_negative(table):
    predictor = taught(table, table.x0.clip(lower=0).to_numpy(), 40, kind="number").predictor()
    assert predictor.predict_interval(table).min() == 0 <= predictor.predict(table).min()


def test_the_day_of_the_week_of_a_date():
    days = pd.Series(pd.date_range("2023-01-01", periods=400)).sample(frac=1, random_state=0, ignore_index=True)
    pool, y = pd.DataFrame({"day": days, "id": range(400)}), np.where(days.dt.day_of_week > 4, "weekend", "work")
    assert np.mean(taught(pool, y, 60).predictor().predict(pool) == y) > 0.97


def test_text_beside_columns_counts_only_if_it_tells(table, tiny_encoders):
    rng = np.random.default_rng(0)
    filler = [" ".join(rng.choice(["we", "saw", "it", "on", "the", "way", "home"], 6)) for _ in range(400)]
    by_column, by_word = np.where(table.x0 > 0, "a", "b"), rng.choice(["refund", "late"], 400)
    pool = table.assign(text=[f"{words} {word}" for words, word in zip(filler, by_word, strict=True)])
    for y in (by_column, by_word):
        task = taught(pool, y, 80, encoder=tiny_encoders.text)
        assert np.mean(task.predictor().predict(pool) == y) > 0.93
        assert bool(task.review().words) == (y is by_word)
    review = task.review()
    assert next(iter(review.columns)) == "text" and [review.words[name][0] for name in ("late", "refund")] == [
        "late",
        "refund",
    ]


def test_probabilities_follow_the_classes_real_shares(table):
    y = np.where(np.random.default_rng(1).random(400) < 0.15, "rare", "usual")
    assert taught(table, y, 200).predictor().predict_proba(table[200:])[:, 0].mean() == pytest.approx(0.15, abs=0.06)


@pytest.mark.parametrize("kind", ["classes", "number", "tags"])
def test_a_predictor_saves_and_pickles_with_its_numbers(table, kind):
    y = {"classes": np.where(table.x0 > 0, "a", "b"), "number": np.exp(table.x0), "tags": table.colour + "; any"}[kind]
    predictor = taught(table, y, 30, kind=kind).predictor()
    predictor.save("saved")
    expected = predictor.predictions(table[:20], novelty=True)
    for copy in (fewlabel.load("saved"), pickle.loads(pickle.dumps(predictor))):
        made = copy.predictions(table[:20], novelty=True)
        np.testing.assert_allclose([made.confidence, made.novelty], [expected.confidence, expected.novelty], atol=1e-6)


def test_the_number_of_threads_changes_nothing(blobs):
    """A batch of pools with over 150 labels each is where MKL's batched LU went wrong."""
    data, curves = blobs(classes=2, each=250, width=64, spread=4.0), []
    usual = torch.get_num_threads()
    for threads in (1, 2):
        torch.set_num_threads(threads)
        curves.append(
            fewlabel.evaluate(data, labels=[200], strategies=["random"], episodes=2, head="pool").random_curve
        )
    torch.set_num_threads(usual)
    np.testing.assert_allclose(*curves, atol=0.011)
    assert curves[1][-1][1] > 0.95


def test_an_embedding_that_says_nothing_gets_little_weight(table):
    rng = np.random.default_rng(0)
    pool = table.assign(remark=list(rng.normal(size=(400, 64)).astype(np.float32)))
    y = np.where(table.x0 + 0.7 * rng.normal(size=400) > 0, "yes", "no")
    regression = taught(fewlabel.read(pool, inputs=["x0", "x1", "remark"]), y, 60).predictor().models[0].head.regression
    assert regression.variance_shares()["embedding"] < 0.2


def test_skewed_counts_with_zeros_are_learned_in_proportion(table):
    rate = np.exp(1.5 * table.x0).to_numpy()
    predictor = taught(table, np.random.default_rng(1).poisson(rate), 80, kind="number").predictor()
    widths = np.ptp(predictor.predict_interval(table), axis=1)
    assert widths[rate > 5].mean() > 3 * widths[rate < 0.5].mean()
    assert np.median(np.abs(predictor.predict(table) - rate)[rate < 0.5]) < 0.2
