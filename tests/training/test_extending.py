"""A user's own classes work wherever names do, with no edit of the package."""

from pathlib import Path

import numpy as np
import pytest
import torch

import fewlabel
from fewlabel import FewlabelError
from fewlabel.learners import LEARNERS
from fewlabel.learners.base import Learner
from fewlabel.learners.beliefs import NumberBeliefs
from fewlabel.learners.protonet import ProtoNet
from fewlabel.selection.strategies.base import Strategy
from fewlabel.storage import read_description, read_tensors

SMALL = {"steps": 4, "tasks_per_step": 2, "context_size": 4, "query_size": 4, "validation": 0}


class Midpoint(Learner):
    """Predicts halfway between a learned constant and the context's mean label."""

    kinds = ("number",)

    def __init__(self, backbone, options):
        super().__init__(backbone, options)
        self.constant = torch.nn.Parameter(torch.zeros(()))

    def adapt(self, context):
        mean = (context.y * context.weights()).sum(1, keepdim=True)
        return lambda x: NumberBeliefs(((self.constant + mean) / 2).expand(x.shape[:2]))


class Renamed(Midpoint):
    pass


class Doubt(Strategy):
    """With a sign of 1, this is the built-in entropy."""

    reason = "doubt"

    def __init__(self, sign=1):
        self.sign = sign

    def score(self, state, outlook):
        return self.sign * outlook.classes().entropy()


def restored(folder, model, learner):
    description = read_description(folder)
    return fewlabel.Model.restore(
        description["model"], read_tensors(folder, description), model.encoder, learner=learner
    )


def test_a_learner_trains_saves_and_loads_given_its_class():
    """The query is 3 and the context 1, so the loss ((c + 1) / 2 - 3)² has slope -2.5 at c = 0."""
    data = fewlabel.Dataset([[0.0], [1.0]], [1, 3], task=[0, 0], kind="number")
    options = {"fixed_split": True, "standardize": False, "validation": 0, "optimizer": "sgd"}
    model = fewlabel.train(data, Midpoint, steps=1, lr=2, **options)
    model.save("model")
    task = fewlabel.ActiveTask(fewlabel.Dataset([[0.0], [1.0]], [2.5, 3.5]), restored("model", model, Midpoint))
    np.testing.assert_allclose(task.predictor().predict([[7.0]]), [(5 + 3) / 2])
    with pytest.raises(FewlabelError, match=r"learner of your own, Midpoint.*learner=YourLearner"):
        fewlabel.load("model")
    with pytest.raises(FewlabelError, match="is Midpoint, not Renamed"):
        restored("model", model, Renamed)


def test_a_registered_class_is_saved_by_its_name(blobs, monkeypatch):
    fewlabel.train(blobs(), ProtoNet, distance="euclidean", **SMALL).save("built_in")
    assert fewlabel.load("built_in").blueprint.learner == "protonet"
    monkeypatch.setitem(LEARNERS, "halfway", Midpoint)
    fewlabel.train(fewlabel.linear_tasks(4, 8), Midpoint, **SMALL).save("model")
    assert type(fewlabel.load("model").learner) is Midpoint


def test_an_instance_of_a_learner_is_told_to_be_a_class(blobs):
    instance = fewlabel.train(blobs(), **SMALL).learner
    with pytest.raises(FewlabelError, match="Pass the class itself"):
        fewlabel.train(blobs(), instance)
    with pytest.raises(FewlabelError, match="Pass the class itself"):
        fewlabel.plan(blobs(10), 100, new_task_labels=5, learner=instance)


def test_planning_takes_a_learner_class():
    class Mine(LEARNERS["maml"]):
        pass

    options = {"new_task_labels": 4, "labels_per_task": [4, 8], "repeats": 2, "steps": 2, "inner_lr": 0.1}
    own, named = (fewlabel.grid(fewlabel.linear_tasks, 32, learner=learner, **options) for learner in (Mine, "maml"))
    assert own.losses == named.losses


@pytest.mark.parametrize("side", ["context_strategy", "query_strategy"])
def test_training_asks_a_strategy_instance(blobs, side):
    data = blobs(6, spread=2.0)
    named, same, opposite = (
        fewlabel.train(data, **SMALL, **{side: strategy}).history.training_loss[-1]
        for strategy in ("entropy", Doubt(), Doubt(-1))
    )
    assert named == same != opposite


def test_a_checkpoint_knows_a_strategy_by_its_settings(blobs):
    first, again = (fewlabel.train(blobs(), **SMALL, query_strategy=s, checkpoint="run") for s in [Doubt(), Doubt()])
    assert again.history == first.history
    with pytest.raises(FewlabelError, match="other data or options"):
        fewlabel.train(blobs(), **SMALL, query_strategy=Doubt(-1), checkpoint="run")


def test_evaluate_names_instances_by_their_class(blobs):
    result = fewlabel.evaluate(blobs(spread=2.0), labels=[8], strategies=["entropy", Doubt(), Doubt(-1)], episodes=4)
    values = {score.strategy: score.value for score in result.scores}
    assert values["entropy"] == values["Doubt"] != values["Doubt 2"]
    fewlabel.report("report.html", result)
    assert "Doubt 2" in Path("report.html").read_text("utf-8")
