"""Unreliable labels count as far as the real ones bear them out."""

import numpy as np
import pytest

import fewlabel
from fewlabel.modelling.labels import Labels
from fewlabel.modelling.pool_model import PoolModel

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 20))
SCORE = X @ RNG.normal(size=20)
TRUTH = np.where(SCORE > 0, "yes", "no")
NOISY = np.where((SCORE > 0) ^ (RNG.random(500) < 0.15), "yes", "no")


def model(guesses, kind="classes"):
    return PoolModel(fewlabel.Dataset(X), kind=kind, classes={}, guesses={"old": dict(enumerate(guesses))})


def first(count, truth=TRUTH, **more):
    return Labels(dict(enumerate(truth[:count].tolist())), **more)


def accuracy(guesses, labels):
    return np.mean(model(guesses).predict(first(labels))[None].label[labels:] == TRUTH[labels:])


def test_guesses_predict_before_the_first_label():
    assert accuracy(NOISY, 0) >= np.mean(NOISY == TRUTH)


@pytest.mark.parametrize("guesses", [NOISY, np.where(NOISY == "yes", "LABEL_1", "LABEL_0")], ids=["named", "renamed"])
def test_guesses_and_labels_beat_either_alone(guesses):
    assert accuracy(guesses, 40) > max(np.mean(NOISY == TRUTH), accuracy([], 40)) + 0.01
    assert model(guesses).predictor(first(40)).classes_.tolist() == ["no", "yes"]


def test_useless_guesses_cost_little():
    assert accuracy(RNG.permutation(TRUTH), 50) > accuracy([], 50) - 0.03


def test_new_items_need_no_guess_and_the_predictor_is_saved():
    model(NOISY).predictor(first(20)).save("saved")
    new = np.random.default_rng(1).normal(size=(300, 20))
    truth = np.where(new @ np.linalg.lstsq(X, SCORE)[0] > 0, "yes", "no")
    ours, alone = (np.mean(p.predict(new) == truth) for p in (fewlabel.load("saved"), model([]).predictor(first(20))))
    assert ours > alone + 0.05


def test_a_source_is_judged_on_the_audit():
    [report] = model(NOISY).review(first(120, audited=dict.fromkeys(range(60), 1.0)), None).sources
    assert report.audited and report.value == pytest.approx(np.mean(NOISY[:60] == TRUTH[:60])) and report.model_ahead


def test_a_few_labels_do_not_put_the_model_ahead_of_a_source():
    [report] = model(NOISY).review(first(8), None).sources
    assert not report.audited and not report.model_ahead and report.low < np.mean(NOISY == TRUTH) < report.high


def test_guessed_numbers_with_a_bias():
    guesses = 5 + 2 * SCORE + RNG.normal(size=500)
    ours, alone = (model(g, "number").predict(first(15, SCORE))[None].label for g in (guesses, []))
    assert np.square(ours - SCORE).mean() < np.square(alone - SCORE).mean() / 4
    np.testing.assert_allclose(model(guesses, "number").predict(Labels())[None].label, guesses, atol=1e-4)
    with pytest.raises(fewlabel.FewlabelError, match="guesses in old must be numbers"):
        model(NOISY, "number").predict(Labels())
