import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel.data.episodes import Episodes
from fewlabel.data.kinds import TAGS
from fewlabel.training.hierarchical import is_hierarchical
from fewlabel.training.settings import Settings
from fewlabel.training.sharing import side_by_side


def customers(count, each, seed=0):
    """All call an item high when its first number is above zero."""
    x = np.random.default_rng(seed).normal(size=(count * each, 3))
    task = np.repeat([f"{seed}-{n}" for n in range(count)], each)
    return fewlabel.Dataset(x, np.where(x[:, 0] > 0, "high", "low"), task)


def shops(count, each, seed=0):
    """One slope for all, a level for each with a variance of 9, and noise with a variance of 0.01."""
    rng, task = np.random.default_rng(seed), np.repeat(np.arange(count), each)
    x = rng.normal(size=(count * each, 2))
    return fewlabel.Dataset(x, 2 * x[:, 0] + rng.normal(0, 3, count)[task] + rng.normal(0, 0.1, len(x)), task)


def test_it_is_the_default_only_where_tasks_share_and_no_network_is_asked_for():
    alike = customers(4, 10)
    apart = fewlabel.Dataset(alike.x, [f"{t} {y}" for t, y in zip(alike.task, alike.y, strict=True)], alike.task)
    cases = (alike, {}), (shops(4, 4), {}), (apart, {}), (alike, {"steps": 0}), (shops(4, 4), {"backbone": "mlp"})
    chosen = [is_hierarchical(Settings(**options), data, data.kind) for data, options in cases]
    assert chosen == [True, True, False, False, False]
    assert fewlabel.train(alike, validation=0).blueprint.learner == "hierarchical"


@pytest.mark.parametrize("start", ["--model model", "--from model", "--from exported", "--model model --separate"])
def test_new_customers_start_from_the_earlier_ones(cli, start):
    for name, data in (("earlier", customers(6, 15)), ("new", new := customers(2, 60, seed=1))):
        frame = pd.DataFrame(data.x, columns=list("abc")).assign(customer=data.task)
        (frame if data is new else frame.assign(label=data.y)).to_csv(f"{name}.csv", index=False)
    if "exported" in start:
        cli("export earlier.csv --task customer --predictor exported")
    else:
        cli("train earlier.csv --task customer --validation 0")
    cli("predict new.csv --task customer", start)
    assert (pd.read_csv("predictions.csv").label == new.y).mean() > 0.9


def test_tasks_that_were_kept_apart_lend_nothing_together():
    data = customers(2, 10)
    frame = pd.DataFrame(data.x, columns=list("abc")).assign(task=data.task, label=data.y)
    predictor = fewlabel.Project(frame, store="labels.db", task="task", separate=True).predictor()
    with pytest.raises(fewlabel.FewlabelError, match="did not learn together"):
        fewlabel.ActiveTask(frame[list("abc")], priors=[predictor])


def test_a_saved_model_predicts_classes_for_a_task_without_labels():
    model, new = fewlabel.train(customers(8, 15), "hierarchical"), customers(1, 200, seed=1)
    model.save("model")
    loaded = fewlabel.load("model")
    assert isinstance(loaded, fewlabel.Model) and loaded.history == model.history
    np.testing.assert_allclose(loaded.prior.predict_proba(new.x), model.prior.predict_proba(new.x), atol=1e-6)
    assert (fewlabel.ActiveTask(new.x, loaded).predictor().predict(new.x) == new.y).mean() > 0.9


def test_a_model_adapts_to_a_task_that_differs_and_keeps_what_is_shared():
    model, x = fewlabel.train(shops(20, 6), "hierarchical", validation=0), np.random.default_rng(1).normal(size=(50, 2))
    y = 2 * x[:, 0] + 5
    assert model.adapt(x) is model.prior and np.square(model.prior.predict(x) - y).mean() > 9
    assert np.square(model.adapt(x, [*y[:2], *[None] * 48]).predict(x) - y).mean() < 0.1
    assert np.square(model.adapt(fewlabel.Dataset(x[:2], y[:2])).predict(x) - y).mean() < 0.1
    with pytest.raises(fewlabel.FewlabelError, match="several tasks"):
        model.adapt(shops(2, 3))


def test_first_labels_of_one_class_do_not_undo_the_start():
    model, new = fewlabel.train(customers(8, 15), "hierarchical", validation=0), customers(1, 200, seed=1)
    first = np.flatnonzero(new.y == "high")[:3]
    task = fewlabel.ActiveTask(new.x, priors=[model])
    task.tell(dict.fromkeys(first.tolist(), "high"))
    for predictor in (task.predictor(), model.adapt(new.take(first))):
        assert (predictor.predict(new.x) == new.y).mean() > 0.9


def test_a_network_adapts_as_in_an_active_task(blobs):
    for data, new in ((blobs(6), blobs(3, seed=1)), (shops(10, 6), shops(1, 20, seed=1))):
        model, few = fewlabel.train(data, steps=2, validation=0), new.take(np.arange(0, len(new), 7))
        ours, theirs = model.adapt(few), fewlabel.ActiveTask(few, model).predictor()
        assert ours.predict(new.x).tolist() == pytest.approx(theirs.predict(new.x).tolist())
    with pytest.raises(fewlabel.FewlabelError, match="Label some items"):
        fewlabel.train(blobs(6), steps=0, validation=0).adapt(blobs(3).x)


def test_the_verdict_compares_with_pooling_and_with_no_training():
    verdict = fewlabel.train(shops(30, 8), "hierarchical", context_size=2).history.verdict
    assert verdict.trained < 0.5 and verdict.untrained > 1 and verdict.pooled > 2
    assert "It beats pooling" in str(verdict)


def test_what_the_hierarchical_learner_cannot_take_is_refused(blobs):
    with pytest.raises(fewlabel.FewlabelError, match="takes no steps"):
        fewlabel.train(shops(4, 4), "hierarchical", steps=3)
    with pytest.raises(fewlabel.FewlabelError, match="no weights to start from"):
        fewlabel.train(shops(4, 4), start=fewlabel.train(shops(4, 4), validation=0))
    with pytest.raises(fewlabel.FewlabelError, match="needs several tasks"):
        fewlabel.train(blobs(), "hierarchical")


def test_evaluate_replays_a_task_with_the_others_labels_known():
    result = fewlabel.evaluate(customers(12, 20), labels=[1], strategies=["random", "auto"], episodes=6)
    assert [score.strategy for score in result.scores] == ["random", "auto"]
    assert result.score("random, logistic regression", 1).value < 0.7  # one label names one class
    assert result.score("random, pooled logistic regression", 1).value > 0.85
    assert result.score("auto", 1).value > 0.85


def test_evaluate_takes_a_hierarchical_model():
    model = fewlabel.train(customers(6, 15), "hierarchical", validation=0)
    result = fewlabel.evaluate(customers(1, 60, seed=1), model, labels=[1], strategies=["random"], episodes=2)
    assert result.score("random", 1).value > 0.85


def test_no_task_is_labelled_beside_itself():
    tasks = np.array([0, 1, 1, 2, 3, 4, 5])
    groups = side_by_side(Episodes(tasks, tasks[:, None], tasks[:, None]), 3)
    assert [group.tasks.tolist() for group in groups] == [[0, 1], [1, 2, 3], [4, 5]]


def test_tags_are_scored_by_micro_f1():
    predicted, truth = np.array([[1, 1, 0], [0, 0, 1]]), np.array([[1, 0, 0], [1, 1, 1]])
    assert 1 - TAGS.error(predicted, truth) == pytest.approx(2 / (3 / 2 + 4 / 2))
