import numpy as np
import pytest

from fewlabel import ActiveTask, FewlabelError
from fewlabel.data.kinds import TAGS

X = np.random.default_rng(0).normal(size=(300, 4))
TRUTH = [[name for name, value in zip("ab", row, strict=False) if value > 0.3] for row in X]


@pytest.mark.parametrize(
    ("given", "label"), [("b; a;b", ("a", "b")), ("None", ()), ([], ()), ({"a"}, ("a",)), (np.array(["a"]), ("a",))]
)
def test_a_label_has_one_form_and_reads_back_from_its_cell(given, label):
    assert TAGS.check(given) == label == TAGS.check(TAGS.cell(label))


@pytest.mark.parametrize("given", [["a;b"], "none; a", 0.5, [["a"]]])
def test_what_is_no_set_of_tags_is_refused(given):
    with pytest.raises(FewlabelError):
        TAGS.check(given)


def test_the_whole_loop_with_an_audit():
    task = ActiveTask(X, kind="tags", classes=["a", "b"])
    for _ in range(5):
        task.tell({row: TRUTH[row] for row in task.ask(10)})
    task.tell({row: TRUTH[row] for row in task.audit(40)})
    right = np.mean([tags == truth for tags, truth in zip(task.predictor().predict(X), TRUTH, strict=True)])
    review = task.review()
    assert right > 0.9 and review.audit.accuracy.low < right < review.audit.accuracy.high + 0.02
    assert review.curve.metric == "micro F1" and task.predictor().predict_proba(X).shape == (300, 2)
    assert all("a" in TRUTH[row] for row in task.find("a", 5))
    with pytest.raises(FewlabelError, match="'c' is not in the class list"):
        task.tell({0: ["a", "c"]})


def test_a_late_tag_is_unknown_for_earlier_items_and_not_absent():
    task = ActiveTask(X, kind="tags")
    task.tell({row: [tag for tag in TRUTH[row] if tag == "a"] for row in range(150)})
    task.tell({row: TRUTH[row] for row in range(150, 200)})
    found = ["b" in tags for tags, truth in zip(task.predictor().predict(X), TRUTH, strict=True) if "b" in truth]
    assert np.mean(found) > 0.85


def test_items_without_any_tag_are_labelled():
    task = ActiveTask(X, kind="tags")
    task.tell({0: [], 1: []})
    assert task.labels == {0: (), 1: ()} and task.predictor().predict(X[:1]).tolist() == [[]]
    assert not {0, 1} & set(task.ask(298))
