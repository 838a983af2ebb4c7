"""Tasks teach each other."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel.modelling.families import families


def customers(count=6, each=60, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count * each, 4))).add_prefix("x")
    frame = frame.assign(id=range(len(frame)), shop=np.repeat([f"s{n}" for n in range(count)], each))
    return frame, pd.Series(np.where(frame.x0 + frame.x1 > 0, "yes", "no")), frame.groupby("shop").cumcount()


def project(frame, labels, store="labels.db", **options):
    return fewlabel.Project(frame.assign(label=labels), store=store, task="shop", **options)


def accuracy(predicted, truth, rows):
    return np.mean(predicted.label.to_numpy()[rows] == truth[rows])


def test_a_task_without_labels_starts_from_the_others_unless_they_are_separate():
    frame, truth, place = customers()
    labels, new = truth.where((place < 10) & (frame.shop != "s0")), frame.shop == "s0"
    shared = project(frame, labels)
    assert accuracy(shared.predict(), truth, new) > 0.9
    assert accuracy(shared.predict(frame.assign(shop="unheard of")), truth, new) > 0.9
    assert shared.status().tasks[1].review.shared > 0.6
    with pytest.warns(fewlabel.DataWarning, match="s0"):
        assert project(frame, labels, "apart.db", separate=True).predict().label[new].isna().all()


def test_a_task_that_differs_overrules_the_others():
    frame, truth, place = customers()
    truth = truth.mask(odd := frame.shop == "s0", truth.map({"yes": "no", "no": "yes"}))
    assert accuracy(project(frame, truth.where(place < 15)).predict(), truth, odd & (place >= 15)) > 0.75


def test_numbers_share_a_slope_and_keep_their_own_level():
    frame, _, place = customers(count=20, each=20)
    truth = 2 * frame.x0 + np.repeat(np.linspace(-3, 3, 20), 20)
    predicted = project(frame, truth.where(place < 3), kind="number").predict()
    assert np.square(predicted.label - truth).mean() < 0.05 * truth.var()


def test_a_task_far_from_the_others_is_not_pulled_towards_them():
    frame, _, place = customers(count=10, each=30)
    far = frame.shop == "s0"
    truth = 3 * frame.x0 + np.repeat([12, *np.linspace(-6, 6, 9)], 30)
    predicted = project(frame, truth.where(place < np.where(far, 2, 12)), kind="number").predict()
    assert np.abs(predicted.label - truth)[far & (place >= 2)].mean() < 0.15


def test_a_new_task_is_given_a_rare_class_too_where_tasks_have_their_own_habits():
    frame, _, place = customers(count=40, each=30)
    habit, new = np.repeat(np.random.default_rng(1).normal(size=40), 30), frame.shop == "s0"
    truth = pd.Series(np.where(0.6 * frame.x0 + 2 * habit > 1.8, "rare", "usual"))
    predicted = project(frame, truth.where((place < 5) & ~new)).predict(frame.assign(shop="s0"))
    is_named = predicted.label.to_numpy() == "rare"
    assert 0.1 < is_named.mean() < 0.5 and frame.x0[is_named].mean() > 0.5


def test_no_task_is_given_another_tasks_own_class():
    frame, truth, place = customers()
    truth = truth.mask(frame.x2 > 0.5, "only " + frame.shop)
    predicted = project(frame, truth.where(place < 20)).predict().label
    assert ((predicted == "only " + frame.shop) | predicted.isin(["yes", "no"])).all()
    assert np.mean(predicted == truth) > 0.8


@pytest.mark.parametrize(
    ("used", "expected"),
    [
        ({"a": "pq", "b": "rs", "c": ""}, ["a", "b", "c"]),
        ({"a": "po", "b": "ro", "c": "so"}, ["a", "b", "c"]),
        ({"a": "y", "b": "n", "c": "y", "d": "n", "e": ""}, ["abcde"]),
        ({"a": "pq", "b": "qr", "c": "rp"}, ["abc"]),
    ],
)
def test_families_are_told_by_their_classes(used, expected):
    found = families(dict.fromkeys(used, frozenset()), {task: frozenset(names) for task, names in used.items()})
    assert ["".join(tasks) for tasks in found] == expected


def test_a_separate_tasks_predictor_owes_nothing_to_the_others():
    frame, truth, place = customers(count=2)
    other = frame.assign(x0=frame.x0.where(frame.shop == "s0", 100 * frame.x3))
    for name, pool in (("one", frame), ("two", other)):
        project(pool, truth.where(place < 20), f"{name}.db", separate=True, where="shop=s0").predictor().save(name)
    one, two = ({path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("one", "two"))
    assert one == two


def test_the_saved_family_predicts_as_it_did():
    frame, truth, place = customers(count=3)
    (predictor := project(frame, truth.where(place < 10)).predictor()).save("saved")
    items = frame.assign(shop=frame.shop.replace("s2", "new")).sample(30, random_state=0)
    np.testing.assert_allclose(fewlabel.load("saved").predict_proba(items), predictor.predict_proba(items), atol=1e-6)


def test_a_total_is_spent_across_tasks_and_n_is_for_each():
    frame, truth, place = customers()
    shops = project(frame, truth.where(place < 3))
    assert len(shops.select(total=7)) == 7 and shops.select(2).shop.value_counts().tolist() == [2] * 6


def test_an_earlier_predictor_goes_on_helping_after_the_first_labels():
    frame, truth, _ = customers(count=1, each=400)
    columns = frame.drop(columns="shop")
    earlier = fewlabel.ActiveTask(columns[:200].assign(label=truth)).predictor()
    for labels in (0, 30):
        task = fewlabel.ActiveTask(columns[200:], priors=[earlier])
        task.tell(truth[200 : 200 + labels].to_dict())
        assert np.mean(task.predictor().predict(columns[200:]) == truth[200:]) > 0.95
