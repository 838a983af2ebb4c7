import numpy as np
import pytest
import torch

import fewlabel
from fewlabel.models.heads.pool import PoolHead
from fewlabel.policy.feature_names import CANDIDATE
from fewlabel.policy.networks import SHIPPED, Policy
from fewlabel.training.policy.fitting import _fit_ranker
from fewlabel.training.policy.problems import draw_problem
from fewlabel.training.policy.rollouts import Lookahead, roll_out


def test_problems_vary_and_keep_their_held_back_items_out_of_the_pool():
    problems = [draw_problem([], 1, np.random.default_rng(seed)) for seed in range(150)]
    assert {2, 5, 20, 50} <= {p.ways for p in problems} and {1, 5} <= {p.batch for p in problems}
    assert {p.all_named for p in problems} == {True, False}
    assert all(torch.cdist(p.pool[0], p.held[0, :20], p=1).min() > 0 for p in problems[:20])


def test_label_sets_tried_together_score_as_they_do_alone():
    policy, rng = Policy.load(SHIPPED), np.random.default_rng(3)
    practice, head = roll_out(draw_problem([], 1, rng), policy, "random", False, rng), PoolHead(lambda: policy)
    rows = torch.tensor([[0, 5, 9, -1], [1, 7, 11, 12]])
    torch.testing.assert_close(
        practice.beliefs(head, rows).logits[:1], practice.beliefs(head, rows[:1, :3]).logits, atol=1e-3, rtol=1e-3
    )


def test_the_ranker_learns_what_gains():
    torch.manual_seed(0)
    policy, features = Policy(), torch.randn(600, 24, len(CANDIDATE))
    _fit_ranker(policy, [Lookahead(step, 0.05 * step[:, 7]) for step in features[100:]], 1, np.random.default_rng(0))
    picked = policy.ranker(features[:100])[..., 0].argmax(1)
    assert (picked == features[:100, :, 7].argmax(1)).float().mean() > 0.8


@pytest.mark.parametrize("scratch", ["", "--from-scratch"])
def test_a_users_own_policy_is_trained_saved_and_used(blobs, cli, scratch):
    data = blobs(classes=6, each=16, spread=2.0)
    np.savez("tasks.npz", x=data.x, y=data.y.astype(str))
    cli("train-policy tasks.npz --episodes 2 --out mine", scratch)
    own, shipped = (fewlabel.ActiveTask(data.take(slice(0, None, 8)), policy=p).predictor() for p in ("mine", None))
    assert not np.allclose(own.predict_proba(data.x), shipped.predict_proba(data.x), atol=1e-5)
    assert "auto" in cli("evaluate tasks.npz --policy mine --episodes 2 --labels 5").out
