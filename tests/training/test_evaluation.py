import numpy as np
import pytest

import fewlabel
from fewlabel.training.bootstrap import interval, resampled_means
from fewlabel.training.scores import labels_to_reach


def test_random_accuracy_is_the_chance_of_having_seen_a_class(blobs):
    data = blobs(classes=5, each=100, width=64)
    result = fewlabel.evaluate(data, labels=[1, 5], strategies=["random", "coverage"], balanced=True)
    assert result.score("random", 1).value == pytest.approx(0.2)
    assert result.score("random", 5).value == pytest.approx(1 - 0.8**5, abs=0.025)
    chosen = result.score("coverage", 5)
    assert chosen.value > 0.99 and chosen.random_labels > 15
    assert chosen.gain_low < chosen.gain == pytest.approx(chosen.value - result.score("random", 5).value)


def test_a_strategys_score_does_not_depend_on_its_company(blobs):
    data = blobs(spread=2.0)
    alone, together = (
        fewlabel.evaluate(data, labels=[6], strategies=s, episodes=8) for s in (["entropy"], ["coverage", "entropy"])
    )
    assert alone.score("entropy", 6) == together.score("entropy", 6)


def test_matching_random_labels_are_interpolated():
    floor, budgets = np.array([0.5, 0.3, 0.3, 0.1]), [1, 2, 4, 8]
    assert [labels_to_reach(error, floor, budgets) for error in (0.6, 0.4, 0.3, 0.2, 0.0)] == pytest.approx(
        [1, 1.5, 2, 6, 8]
    )


def test_intervals_cover_when_episodes_share_tasks():
    rng, tasks = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    scores = rng.normal(size=(30, 400))[tasks] + 0.3 * rng.normal(size=(150, 400))
    low, high = interval(resampled_means(scores, tasks))
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.94, abs=0.035)


def test_numbers_are_scored_in_their_own_units_and_overlap_is_flagged():
    data = fewlabel.linear_tasks(30, 80, inputs=2, noise=3.0, spread=5.0)
    with pytest.warns(fewlabel.DataWarning, match="trained on tasks or classes named 0, 1"):
        result = fewlabel.evaluate(data, fewlabel.train(data, "ridge"), labels=[50], strategies=["auto"])
    assert result.score("auto", 50).value == pytest.approx(9, rel=0.15)


def test_the_plain_baseline_has_the_error_of_least_squares():
    """With n labels, p inputs and an intercept, that is noise² · (n + 1)(n - 2) / (n · (n - p - 2))."""
    data = fewlabel.linear_tasks(1, 1000, inputs=4, noise=1.0, mean=3.0)
    result = fewlabel.evaluate(data, labels=[20], strategies=["random"], head="linear", episodes=60)
    assert result.score("random, ridge", 20).value == pytest.approx(21 * 18 / (20 * 14), rel=0.12)


@pytest.mark.parametrize("tasks", [1, 4])
def test_tags_are_scored_by_micro_f1(tasks):
    x = np.random.default_rng(0).normal(size=(160, 2))
    tags = [[name for name, value in zip("ab", row, strict=True) if value > 0] for row in x]
    data = fewlabel.Dataset(x, tags, np.arange(160) % tasks if tasks > 1 else None, kind="tags")
    result = fewlabel.evaluate(data, labels=[20], episodes=2, batch=10)
    assert result.metric == "micro F1"
    assert all(0.8 < score.value <= 1 for score in result.scores + result.baselines) and result.baselines
