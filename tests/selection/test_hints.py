import numpy as np
import pytest

import fewlabel
from fewlabel import ActiveTask, FewlabelError


@pytest.fixture
def data(blobs):
    return blobs(classes=4, each=25, width=64, spread=1.0)


def accuracy(task, data):
    return np.mean(task.predictor().predict(data.x) == data.y)


def test_examples_seed_the_head_and_are_never_offered(data):
    task = ActiveTask(data.x[1:], classes={f"c{n}": data.x[[25 * n]] for n in range(4)})
    assert accuracy(task, data) == 1 and task.labels == {} and len(task.ask(200)) == 99


def test_names_and_descriptions_seed_the_head_for_texts(real_data):
    texts = ["my parcel never came", "I want my money back", "when will the order be delivered", "please refund me"]
    by_name = ActiveTask(texts, classes=["late_delivery", "refundRequest"]).predictor()
    assert by_name.predict(texts).tolist() == ["late_delivery", "refundRequest"] * 2
    by_description = ActiveTask(texts, classes={"A": "shipping problems", "B": "getting a refund"}).predictor()
    assert by_description.predict(texts).tolist() == ["A", "B"] * 2
    with pytest.raises(ValueError, match="no labels"):
        ActiveTask(texts, classes=["c0", "c1"]).predictor()


def test_an_earlier_predictor_lends_its_classes(data):
    ActiveTask(data.take(slice(0, 75, 5))).predictor().save("earlier")
    task = ActiveTask(3 * data.x, priors=["earlier"])
    assert task.classes == ["c0", "c1", "c2"] and accuracy(task, data) == 0.75
    task.tell({80: "c3"})
    assert accuracy(task, data) == 1
    assert ActiveTask(data.x, classes=["c1", "new"], priors=["earlier"]).predictor().predict(data.x[:1]) == "c1"


def test_labels_override_a_name_whose_meaning_has_changed(data):
    swapped = [{"c0": "c1", "c1": "c0"}.get(name, name) for name in data.y[::2]]
    task = ActiveTask(data.x, priors=[ActiveTask(fewlabel.Dataset(data.x[::2], swapped)).predictor()])
    assert accuracy(task, data) == 0.5
    task.tell({1: "c0", 27: "c1"})
    assert accuracy(task, data) == 1


def test_priors_from_different_encoders_are_refused(data, blobs):
    priors = [ActiveTask(source).predictor() for source in (data, blobs(width=80))]
    with pytest.raises(FewlabelError, match="same encoder"):
        ActiveTask(data.x, priors=priors).ask()


def test_find_asks_for_a_rare_class(blobs):
    data = blobs(classes=30, each=20, width=64, spread=1.5)
    task = ActiveTask(data.x[1:])
    with pytest.raises(FewlabelError, match="--example"):
        task.find("rare")
    found = task.find("rare", 5, examples=data.x[:1])
    task.tell(dict.fromkeys(found, "rare") | {100: "rest", 300: "rest"})
    assert sorted(found + task.find("rare", 14)) == list(range(19))
