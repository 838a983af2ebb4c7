import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import ActiveTask, FewlabelError

LINE = np.array([[0.0], [0.1], [5.0], [5.1], [10.0], [10.1]])


def test_late_classes_and_corrections_leave_an_earlier_predictor_alone():
    task = ActiveTask(LINE)
    task.tell({2: "m"})
    early = task.predictor()
    task.tell({4: "z", 0: "a"})
    task.tell({2: "b"})
    assert early.predict(LINE).tolist() == ["m"] * 6
    assert task.predictor().predict(LINE).tolist() == list("aabbzz")
    assert task.predictor().classes_.tolist() == ["a", "b", "z"]


def test_forget_returns_the_item_and_its_class():
    task = ActiveTask(LINE)
    task.tell(dict(enumerate("aabbcd")))
    task.forget([5])
    assert task.classes == ["a", "b", "c"] and task.ask(3) == [5]


def test_a_class_list_sets_the_order_and_refuses_others():
    task = ActiveTask(LINE, classes=["refund", "unused", "delivery"])
    with pytest.raises(FewlabelError, match="Did you mean 'refund'"):
        task.tell({0: "delivery", 1: "refnud"})
    assert task.labels == {}
    task.tell({0: "delivery", 5: "refund"})
    assert task.predictor().predict_proba(LINE[:1])[0].tolist() == pytest.approx([0, 0, 1], abs=0.05)


@pytest.mark.parametrize("names", [(0, 2), ("007", "NA"), (True, False), (1, "one")])
def test_labels_come_back_as_they_were_given(names):
    task = ActiveTask(LINE)
    task.tell({0: names[0], np.int64(5): names[1]})
    task.predictor().save("predictor")
    predicted = fewlabel.load("predictor").predict(LINE[[1, 4]]).tolist()
    assert [(name, type(name)) for name in predicted] == [(name, type(name)) for name in names]


def test_a_fraction_after_whole_numbers_makes_them_numbers():
    task = ActiveTask(LINE)
    task.tell({0: 0, 4: 20})
    assert task.kind == "classes"
    task.tell({3: 10.2, 1: 0.2})
    assert task.predictor().predict([[7.5]]) == pytest.approx([15], abs=0.3)


def test_the_pools_own_ids_and_labels():
    task = ActiveTask(pd.DataFrame({"id": list("pqr"), "size": [1, 2, 9], "label": ["small", None, "large"]}))
    assert task.ask(5) == ["q"] and task.labels == {"p": "small", "r": "large"}


def test_equal_rows_of_a_table_are_repeated_measurements():
    assert len(ActiveTask(pd.DataFrame({"dose": [1, 1, 2, 2]}), kind="number").ask(4)) == 4


def test_more_classes_than_in_training(blobs):
    model, data = fewlabel.train(blobs(6), "maml", ways=2, steps=30, validation=0), blobs(9, seed=1)
    predictor = ActiveTask(data.take(slice(0, None, 10)), model).predictor()
    assert np.mean(predictor.predict(data) == data.y) > 0.7


def test_a_diverging_inner_loop_is_an_error():
    data = fewlabel.linear_tasks(4, 10)
    model = fewlabel.train(data, "maml", steps=0, inner_steps=50, inner_lr=100, validation=0)
    task = ActiveTask(data.x, model)
    task.tell({0: 1.0, 1: 2.0})
    with pytest.raises(FewlabelError, match=r"diverged.*--inner-lr"):
        task.ask()


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: ActiveTask(LINE).tell({9: "a"}), "no item with the id 9"),
        (lambda: ActiveTask(LINE).tell({0: None}), "use forget"),
        (lambda: ActiveTask(LINE).ask(-1), "at least 0"),
        (lambda: ActiveTask(LINE).predictor(), "no labels"),
        (lambda: ActiveTask(LINE, strategy="entropie"), "Did you mean 'entropy'"),
        (lambda: ActiveTask(LINE, strategy="variance", classes=["a"]), "not for classes"),
        (lambda: ActiveTask(LINE, head="model"), "needs a trained model"),
        (lambda: ActiveTask(LINE, device="cuda:99"), "no GPU"),
        (lambda: ActiveTask(fewlabel.linear_tasks(2, 3)), "several tasks"),
    ],
)
def test_mistakes_are_named(act, message):
    with pytest.raises(FewlabelError, match=message):
        act()
