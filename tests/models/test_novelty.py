import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from fewlabel.geometry import on_sphere
from fewlabel.models.novelty import Novelty


def in_a_cone(classes, rng, topics, distinct=1.0):
    """Embeddings that all share one direction, each with its topic and some noise."""
    own = topics[classes] + rng.normal(size=(len(classes), topics.shape[1]))
    return torch.tensor(3 + distinct * own, dtype=torch.float32)


def test_a_bland_item_of_another_topic_is_novel_although_it_is_close_to_everything():
    rng = np.random.default_rng(0)
    topics, classes = rng.normal(size=(40, 128)), np.arange(100) % 20
    known, alike = (in_a_cone(classes, rng, topics) for _ in range(2))
    items, is_other = torch.cat([alike, in_a_cone(classes + 20, rng, topics, 0.4)]), np.arange(200) >= 100
    by_plain_cosine = 1 - (on_sphere(items) @ on_sphere(known).T).amax(1)
    assert roc_auc_score(is_other, by_plain_cosine) < 0.7
    assert roc_auc_score(is_other, Novelty(known, torch.tensor(classes))(items)) > 0.99


@pytest.mark.parametrize("has_classes", [True, False])
def test_about_one_in_twenty_new_items_of_the_same_kind_is_past_the_limit(has_classes):
    rng = np.random.default_rng(1)
    topics, classes = rng.normal(size=(100, 128)), np.arange(500) // 5
    novelty = Novelty(in_a_cone(classes, rng, topics), torch.tensor(classes) if has_classes else None)
    assert 0.01 < (novelty(in_a_cone(classes.repeat(4), rng, topics)) > novelty.limit).float().mean() < 0.08


def test_one_labelled_item_sets_no_limit():
    novelty = Novelty(torch.ones(1, 64), torch.tensor([3]))
    assert novelty.limit == torch.inf and novelty(torch.ones(1, 64)) == pytest.approx(0, abs=1e-6)
