import numpy as np
import pytest
import torch

import fewlabel
from fewlabel.learners.examples import Examples
from fewlabel.learners.prior import fit_prior
from fewlabel.learners.ridge import Gaussian


def test_the_posterior_is_the_textbook_one():
    rng = np.random.default_rng(0)
    mean, root, x, y = rng.normal(size=3), rng.normal(size=(3, 3)), rng.normal(size=(7, 2)), rng.normal(size=7)
    prior = Gaussian(torch.tensor(mean)[None, :, None], torch.tensor(root)[None], torch.tensor([[0.25]]).double())
    everything = torch.tensor(x)[None]
    beliefs = prior.given(Examples(everything, torch.tensor(y)[None], torch.arange(7)[None] < 4))(everything)

    design = np.column_stack([x, np.ones(7)])
    kernel = design @ root @ root.T @ design.T
    gain = kernel[:, :4] @ np.linalg.inv(kernel[:4, :4] + 0.25 * np.eye(4))
    np.testing.assert_allclose(beliefs.mean[0], design @ mean + gain @ (y - design @ mean)[:4])
    np.testing.assert_allclose(beliefs.variance()[0], np.diag(kernel - gain @ kernel[:4]) + 0.25)

    after = prior.given(Examples(everything, torch.tensor(y)[None], torch.arange(7)[None] < 5))(everything)
    torch.testing.assert_close(beliefs.expecting(torch.tensor([4])).variance(), after.variance())


def test_the_prior_is_recovered_from_ragged_tasks():
    rng = np.random.default_rng(0)
    mean, covariance = np.array([1.0, -2.0, 0.5]), np.array([[1.0, 0.6, 0], [0.6, 0.5, 0], [0, 0, 0.2]])
    tasks = []
    for size in rng.integers(1, 15, 1500):
        x = np.column_stack([rng.normal(size=(size, 2)), np.ones(size)])
        y = x @ rng.multivariate_normal(mean, covariance) + 0.5 * rng.normal(size=size)
        tasks.append((torch.tensor(x), torch.tensor(y)))
    for found, true in zip(fit_prior(tasks), (mean, covariance, 0.25), strict=True):
        np.testing.assert_allclose(found, true, atol=0.08, rtol=0.05)


def test_collinear_and_constant_columns_do_no_harm():
    data = fewlabel.linear_tasks(60, 20, inputs=2, mean=1.0)
    padded = np.column_stack([data.x, data.x[:, 0], np.ones(len(data)), np.zeros(len(data))])
    plain, awkward = (
        fewlabel.train(fewlabel.Dataset(x, data.y, data.task), "ridge").history.verdict for x in (data.x, padded)
    )
    assert awkward.trained == pytest.approx(plain.trained, rel=0.05)


def test_predicted_spreads_cover_new_tasks():
    def tasks(count, seed):
        data = fewlabel.linear_tasks(count, 25, inputs=3, noise=0.5, spread=1.0, seed=seed)
        return fewlabel.Dataset(data.x, 1000 + 50 * data.y, data.task)

    model, new, inside = fewlabel.train(tasks(100, 0), "ridge"), tasks(40, 1), []
    for rows in new.rows_by_task().values():
        predictor, rest = fewlabel.ActiveTask(new.take(rows[:4]), model).predictor(), new.take(rows[4:])
        inside += list(abs(predictor.predict(rest) - rest.y) < 1.645 * predictor.predict_std(rest))
    assert np.mean(inside) == pytest.approx(0.9, abs=0.04)


def test_a_failed_factorisation_is_refused():
    """Twin inputs this large leave no trace of the prior's identity in float64, so the precision is singular."""
    prior = Gaussian(torch.zeros(1, 3, 1), torch.eye(3)[None], torch.ones(1, 1))
    context = Examples(torch.full((1, 1, 2), 2.0**40), torch.ones(1, 1), torch.ones(1, 1, dtype=torch.bool))
    with pytest.raises(fewlabel.FewlabelError, match="could not be factorised"):
        prior.given(context)
