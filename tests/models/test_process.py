"""The Gaussian process against the textbook's dense formulas."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import optimize, stats
from sklearn.tree import ExtraTreeRegressor

from fewlabel import portable
from fewlabel.features.items import Features
from fewlabel.features.layout import RowLayout, View
from fewlabel.models import forest
from fewlabel.models.process import posterior
from fewlabel.models.process.evidence import Evidence, blocks
from fewlabel.models.process.kernel import Kernel
from fewlabel.models.process.scaling import Scaling, yeo_johnson

VIEWS = [("e", "embedding", 0, 6), ("a", "number", 6, 7), ("b", "levels", 7, 10), ("w", "words", 10, 14)]
LAYOUT = RowLayout(tuple(View(name, name, *rest) for name, *rest in VIEWS), 6)


@pytest.fixture(params=[False, True], ids=["one task", "tasks"])
def problem(request):
    rng, has_tasks = np.random.default_rng(0), request.param
    terms = rng.permuted(np.tile(np.arange(9), (40, 1)), axis=1)[:, :4]
    parts = [rng.normal(size=(40, 7)), np.eye(3)[rng.integers(3, size=40)], terms]
    rows, task = np.hstack(parts).astype(np.float32), rng.integers(4, size=40) * has_tasks
    items = Scaling.of(LAYOUT, rows)[0](LAYOUT, Features.of(torch.from_numpy(rows), task))
    targets = rng.normal(size=(30, 2))
    evidence = Evidence(kernel := Kernel(LAYOUT), items[:30], targets, 2, has_tasks)
    logarithms = evidence.centre + rng.normal(size=len(evidence.centre)) / 2
    given = evidence.unpack(np.exp(logarithms))
    shared, own = (kernel(items, items, weights, given.relevance) for weights in (given.shared, given.own))
    return kernel, given, items, targets, shared + own * (items.task[:, None] == items.task), evidence, logarithms


def test_the_posterior_is_the_exact_one(problem):
    kernel, given, items, targets, covariance, *_ = problem
    fitted, inverse = (
        posterior.Posterior(kernel, given, items[:30], targets),
        covariance[:30, :30] + given.noise * np.eye(30),
    )
    gain = np.linalg.solve(inverse, covariance[:30, 30:]).T
    expected = covariance[30:, 30:] - gain @ covariance[:30, 30:]
    np.testing.assert_allclose(fitted.mean(items[30:]), gain @ targets, atol=1e-5)
    np.testing.assert_allclose(fitted.covariance(items[30:]), expected, atol=1e-5)
    np.testing.assert_allclose(fitted.variance(items[30:]), expected.diagonal(), atol=1e-5)


def test_left_out_predictions_are_those_of_a_refit(problem):
    kernel, given, items, targets, *_ = problem
    whole, without = (posterior.Posterior(kernel, given, items[start:30], targets[start:]) for start in (0, 1))
    np.testing.assert_allclose(whole.left_out_mean[0], without.mean(items[:1])[0], atol=1e-5)
    assert whole.left_out_variance[0] == pytest.approx(without.variance(items[:1])[0] + given.noise, abs=1e-5)


def test_the_evidence_is_the_normal_density_and_its_gradient_is_right(problem):
    _, given, _, targets, covariance, evidence, logarithms = problem
    density = stats.multivariate_normal(cov=covariance[:30, :30] + given.noise * np.eye(30)).logpdf(targets.T).sum()
    prior = np.square((logarithms - evidence.centre) / evidence.deviation).sum() / 2
    assert evidence(logarithms)[0] == pytest.approx(prior - density - 30 * np.log(2 * np.pi))
    numeric = optimize.approx_fprime(logarithms, lambda at: evidence(at)[0], 1e-6)
    np.testing.assert_allclose(evidence(logarithms)[1], numeric, atol=1e-3)


def test_labels_that_are_no_inducing_points_still_teach(problem, monkeypatch):
    kernel, given, items, *_ = problem
    monkeypatch.setattr(posterior, "MOST_IN_A_BLOCK", 3)
    given = replace(given, noise=np.array(0.1), inducing=10)
    influence = posterior.Posterior(kernel, given, items[:30], np.eye(30)).mean(items[:30]).diagonal()
    assert influence.min() > 0.005


def test_blocks_of_evidence_are_bounded_and_keep_small_tasks_whole():
    task = np.repeat(np.arange(1000), 10)
    chosen = blocks(task)
    assert [len(rows) for rows in chosen] == [400] * 4 and len(set(np.concatenate(chosen))) == 1600
    assert all(set(np.unique(task[rows], return_counts=True)[1]) == {10} for rows in chosen)


@pytest.mark.parametrize("power", [-1, 0, 0.5, 2])
def test_the_power_transform_is_scipys(power):
    x = np.linspace(-3, 5, 9)
    np.testing.assert_allclose(yeo_johnson(x, power), stats.yeojohnson(x, power), atol=1e-6)


def test_a_stored_tree_predicts_as_scikit_learns(monkeypatch):
    monkeypatch.setattr(forest, "TREES", 1)
    x, y = np.random.default_rng(0).normal(size=(2, 80, 3))
    tree = ExtraTreeRegressor(min_samples_leaf=2, max_leaf_nodes=512, random_state=np.random.RandomState(0))
    ours, seen = forest.Forest.fit(x[:50], x[:50, :0], y[:50], 2, 1.0, True), np.flatnonzero(forest._folds(50))
    np.testing.assert_allclose(forest.forest_mean(x[50:], ours), tree.fit(x[seen], y[seen]).predict(x[50:]), atol=1e-6)


def test_a_forest_predicts_its_own_rows_by_trees_that_never_saw_them():
    x, noise = np.random.default_rng(0).normal(size=(2, 300, 1))
    fitted = forest.Forest.fit(x, x[:, :0], noise, 1, 1.0, False)
    assert np.corrcoef(forest.forest_mean(x, fitted).T, noise.T)[0, 1] > 0.8
    assert abs(np.corrcoef(fitted.left_out(x).T, noise.T)[0, 1]) < 0.15


def test_terms_are_words_pairs_punctuation_and_single_ideographs():
    assert portable.terms("Not good!") == ["not", "good", "!", "not good", "good !"]
    assert portable.terms("退款") == ["退", "款", "退 款"]
