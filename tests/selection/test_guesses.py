"""Unreliable labels count as far as the real ones bear them out."""

import itertools

import numpy as np
import pandas as pd
import pytest

import fewlabel

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 20))
SCORE = X @ RNG.normal(size=20)
TRUTH = np.where(SCORE > 0, "yes", "no")
NOISY = np.where((SCORE > 0) ^ (RNG.random(500) < 0.15), "yes", "no")
STORES = (f"{n}.db" for n in itertools.count())


def project(guesses, labels, truth=TRUTH, **options):
    pool = pd.DataFrame(X).add_prefix("x").assign(id=range(500))
    if guesses is not None:
        pool, options = pool.assign(old=guesses), options | {"guess": "old"}
    made = fewlabel.Project(pool, store=next(STORES), **options)
    if labels:
        made.record(dict(enumerate(truth[:labels].tolist())))
    return made


def accuracy(guesses, labels):
    return np.mean(project(guesses, labels).predict().label[labels:] == TRUTH[labels:])


def test_guesses_predict_before_the_first_label():
    assert accuracy(NOISY, 0) >= np.mean(NOISY == TRUTH)


@pytest.mark.parametrize("guesses", [NOISY, np.where(NOISY == "yes", "LABEL_1", "LABEL_0")], ids=["named", "renamed"])
def test_guesses_and_labels_beat_either_alone(guesses):
    assert accuracy(guesses, 40) > max(np.mean(NOISY == TRUTH), accuracy(None, 40)) + 0.01
    assert project(guesses, 40).predictor().classes_.tolist() == ["no", "yes"]


def test_useless_guesses_cost_little():
    assert accuracy(RNG.permutation(TRUTH), 50) > accuracy(None, 50) - 0.03


def test_new_items_need_no_guess_and_the_predictor_is_saved():
    project(NOISY, 20).predictor().save("saved")
    new = np.random.default_rng(1).normal(size=(300, 20))
    truth, new = np.where(new @ np.linalg.lstsq(X, SCORE)[0] > 0, "yes", "no"), pd.DataFrame(new).add_prefix("x")
    ours, alone = (np.mean(p.predict(new) == truth) for p in (fewlabel.load("saved"), project(None, 20).predictor()))
    assert ours > alone + 0.05


def test_a_source_is_judged_on_the_audit():
    made = project(NOISY, 0)
    audited = made.select(0, audit=120).id.to_numpy()
    made.record(dict(zip(audited, TRUTH[audited], strict=True)))
    [report] = made.status().tasks[0].review.sources
    assert report.audited and report.high - report.low < 0.15
    assert report.low < np.mean(NOISY == TRUTH) < report.high and report.model_ahead


def test_a_few_labels_do_not_put_the_model_ahead_of_a_source():
    [report] = project(NOISY, 8).status().tasks[0].review.sources
    assert not report.audited and not report.model_ahead and report.low < np.mean(NOISY == TRUTH) < report.high


def test_guessed_numbers_with_a_bias():
    guesses = 5 + 2 * SCORE + RNG.normal(size=500)
    ours, alone = (project(g, 15, SCORE, kind="number").predict().label for g in (guesses, None))
    assert np.square(ours - SCORE).mean() < np.square(alone - SCORE).mean() / 4
    np.testing.assert_allclose(project(guesses, 0, kind="number").predict().label.astype(float), guesses, atol=1e-3)
    with pytest.raises(fewlabel.FewlabelError, match="'yes' in column old is not a number"):
        project(NOISY, 0, kind="number").predict()
