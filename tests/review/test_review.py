import numpy as np
import pytest
from scipy.stats import binomtest

import fewlabel
from fewlabel import ActiveTask
from fewlabel.review.audit import Estimates, Share
from fewlabel.selection.sampling import draw


@pytest.mark.parametrize(
    ("hits", "ends"), [(24, ("wilson", "exact")), (30, ("wilson", "exact")), (1, ("exact", "wilson"))]
)
def test_equal_weights_give_wilsons_interval_with_an_exact_outer_end(hits, ends):
    share = Share.of(np.arange(30) < hits, np.ones(30))
    expected = [binomtest(hits, 30).proportion_ci(0.9, method)[end] for end, method in enumerate(ends)]
    assert (share.value, share.low, share.high) == pytest.approx((hits / 30, *expected), abs=1e-4)


def test_weighted_precision_and_recall():
    estimates = Estimates.of(
        np.eye(3)[[0, 0, 1, 1]], np.eye(3)[[0, 1, 1, 1]], np.array([4.0, 2, 1, 1]), ["a", "b", "c"]
    )
    a, b, c = estimates.classes
    assert (estimates.accuracy.value, estimates.majority.value) == (0.75, 0.75)
    assert (a.precision.value, a.recall.value, b.precision.value, b.recall.value) == pytest.approx((1, 2 / 3, 0.5, 1))
    assert c.precision is c.recall is None


def test_draws_lean_to_what_is_worth_most_and_their_chances_undo_that():
    rng, worth = np.random.default_rng(0), np.where(np.arange(2000) < 20, 20.0, 1)
    right = rng.random(2000) < np.where(worth > 1, 0.2, 0.8)
    shares = []
    for size in [*range(40, 80)] * 20:
        places, chances = draw(np.ones(2000), worth, np.arange(2000), size, rng)
        assert len(set(places)) == size and (places < 20).sum() >= 4
        shares.append(Share.of(right[places], 1 / chances))
    assert np.mean([share.value for share in shares]) == pytest.approx(right.mean(), abs=0.01)
    assert np.mean([share.low <= right.mean() <= share.high for share in shares]) > 0.87


def test_a_draw_larger_than_its_pool_takes_all_of_it():
    places, chances = draw(np.ones(4), np.array([1.0, 1, 1, 9]), np.arange(4), 9, np.random.default_rng(0))
    assert sorted(places) == [0, 1, 2, 3] and chances == pytest.approx(1)


def test_audited_items_are_not_scored_by_a_head_that_saw_them():
    rng = np.random.default_rng(0)
    task, noise = ActiveTask(rng.normal(size=(400, 64))), rng.integers(2, size=400)
    task.tell({row: noise[row] for row in task.audit(150)})
    accuracy = task.review().audit.accuracy
    assert accuracy.items == 150 and accuracy.value < 0.62


def test_a_wrong_label_is_pointed_out(blobs):
    data = blobs(classes=3, width=64)
    task = ActiveTask(data.x)
    task.tell({row: data.y[row] for row in range(0, 90, 4)} | {1: "c2"})
    review = task.review()
    assert [(s.id, s.label, s.likelier) for s in review.suspects] == [(1, "c2", "c0")]
    assert [(c.label, c.predicted, c.items) for c in review.confusions] == [("c2", "c0", 1)]


def test_the_advice_is_to_stop_when_predictions_settle_but_never_with_a_named_class_unseen(blobs):
    def review(data, **options):
        task = ActiveTask(data.x, **options)
        task.tell({row: data.y[row] for row in np.random.default_rng(0).permutation(90)[:30]})
        return task.review()

    assert review(blobs(classes=3, width=64)).reason.enough
    assert not review(blobs(classes=3, width=64, spread=20)).reason.enough
    unseen = review(blobs(classes=3, width=64), classes=["c0", "c1", "c2", "c9"])
    assert not unseen.reason.enough and "c9" in str(unseen.reason)


def test_numbers_stop_when_only_noise_is_left_and_their_intervals_cover():
    inside = []
    for seed in range(30):
        data = fewlabel.linear_tasks(1, 300, inputs=4, noise=0.5, spread=1, seed=seed)
        task = ActiveTask(data.x)
        task.tell(dict(enumerate(data.y[:8])))
        low, high = task.predictor().predict_interval(data.x[8:]).T
        inside.append(np.mean((low < data.y[8:]) & (data.y[8:] < high)))
    assert np.mean(inside) == pytest.approx(0.9, abs=0.06) and not task.review().reason.enough
    task.tell(dict(enumerate(data.y[:200])))
    assert task.review().reason.enough


@pytest.mark.parametrize(("distance", "code"), [(8, "good"), (0.3, "thin classes")])
def test_a_class_with_two_labels_holds_up_the_advice_only_while_it_is_in_doubt(distance, code):
    y = np.repeat([0, 1, 2], 100)
    x = np.random.default_rng(0).normal(size=(300, 64)) + 8 * np.eye(64)[np.minimum(y, 1)]
    x[y == 2, 2:6] += distance
    task = ActiveTask(x)
    task.tell({row: y[row] for row in [*range(20), *range(100, 120), 200, 201]})
    assert task.review().reason.code == code
