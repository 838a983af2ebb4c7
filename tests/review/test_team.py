"""Several people's answers, and labels that are wrong."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import fewlabel
from fewlabel import FewlabelError
from fewlabel.data.kinds import CLASSES, NUMBER
from fewlabel.review.labellers import krippendorffs_alpha
from fewlabel.stats.consensus import Votes, true_numbers

OTHER = {"ham": "spam", "spam": "ham"}
ERRORS = {"careful": 0.03, "usual": 0.15, "hasty": 0.4}


def votes_on(y, rng):
    rows = [
        (n, who, OTHER[y[n]] if rng.random() < rate else y[n]) for n in range(len(y)) for who, rate in ERRORS.items()
    ]
    return pd.DataFrame(rows, columns=["id", "who", "label"])


def test_the_consensus_beats_a_majority_and_each_persons_accuracy_is_found(world):
    made = world(size=400, votes=True)
    made.project.record(votes := votes_on(made.y, np.random.default_rng(0)))
    majority = votes.groupby("id").label.agg(lambda labels: labels.mode()[0])
    assert np.mean(pd.Series(made.project.labels()).sort_index() == made.y) > np.mean(majority == made.y) + 0.02
    people, real = (
        made.project.labellers().set_index("who"),
        (votes.label == made.y[votes.id]).groupby(votes.who).mean(),
    )
    assert (people.answers == 400).all() and ((people.low < real) & (real < people.high)).all()
    assert (people.accuracy - real).abs().mean() < 0.02 and "Krippendorff" in str(made.project.status())
    assert made.project.record(votes).labelled == made.project.record(votes).further == 0


def test_alpha_is_that_of_krippendorffs_own_example():
    """From "Computing Krippendorff's Alpha-Reliability" (2011), where it is 0.743 and 0.849."""
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11"]
    answers = [list(map(int, unit)) for unit in units]
    assert krippendorffs_alpha(answers, CLASSES, [1, 2, 3, 4, 5]) == pytest.approx(0.743, abs=1e-3)
    assert krippendorffs_alpha(answers, NUMBER, []) == pytest.approx(0.849, abs=1e-3)


def test_without_votes_the_later_answer_stands_and_none_is_lost(world):
    made = world(size=100, noise=0.1)
    first, second = (fewlabel.Project(made.pool, store=made.project.store, who=who) for who in ("one", "two"))
    first.record(dict(enumerate(made.y[:50])))
    recorded = second.record({n: OTHER[y] if n < 10 else y for n, y in enumerate(made.y[:50])})
    assert (recorded.corrected, recorded.further, recorded.disputed) == (10, 40, 10)
    assert first.labels()[0] == OTHER[made.y[0]] and (first.export(history=True).action == "labelled").sum() == 100
    assert set(first.suspects(10).id) == set(range(10))
    assert first.export().answers[0] == f"one: {made.y[0]}; two: {OTHER[made.y[0]]}"


def test_a_review_overrules_the_votes_and_does_not_come_back(world, cli):
    made = world(size=120)
    made.pool.to_csv("pool.csv", index=False)
    votes_on(made.y, np.random.default_rng(0)).to_csv("votes.csv", index=False)
    cli("record pool.csv votes.csv --votes --exclude region")
    assert "Wrote 10 labels" in cli("review pool.csv -n 10").out
    batch = pd.read_csv("review.csv", dtype=str)
    settled = dict(zip(batch.id[:4], [*batch["labelled as"][:2], *batch["labelled as"][2:4].map(OTHER)], strict=True))
    batch.assign(label=batch.id.map(settled)).to_csv("review.csv", index=False)
    assert "not recorded yet" in cli("review pool.csv", code=2).err
    cli("record pool.csv review.csv --who lead")
    project = fewlabel.Project("pool.csv")
    project.record(pd.DataFrame({"id": batch.id[2], "who": list("vwxyz"), "label": batch["labelled as"][2]}))
    assert settled.items() <= project.labels().items() and set(project.suspects().id[-4:]) == set(settled)
    cli("review pool.csv -n 200")
    assert len(again := set(pd.read_csv("review.csv", dtype=str).id)) == 116 and not again & set(settled)


def flipped(kind, y):
    return OTHER[y] if kind == "classes" else [*{"a"} ^ {*y}] if kind == "tags" else y + 3


@pytest.mark.parametrize(
    ("kind", "truth"),
    [
        ("classes", None),
        ("tags", lambda pool, score: [["a"] * (a > 0) + ["b"] * (b > 0) for a, b in zip(score, pool.b, strict=True)]),
        ("number", lambda pool, score: score),
    ],
)
def test_wrong_labels_come_first_are_counted_and_hold_up_the_advice_to_stop(world, kind, truth):
    made = world(size=400, noise=0.1, truth=truth, kind=kind)
    made.project.record({n: flipped(kind, made.y[n]) if n < 30 else made.y[n] for n in range(300)})
    found = made.project.suspects()
    assert (
        len(found) == 300
        and found.doubt.is_monotonic_decreasing
        and list(found)[:4] == ["id", "label", "likelier", "doubt"]
    )
    assert average_precision_score(found.id < 30, found.doubt) > 0.7 and 12 < found.attrs["wrong"] < 45
    assert made.project.status().tasks[0].review.reason.code == "suspects"


def test_a_slip_among_numbers_is_not_averaged_in_and_close_answers_are_no_dispute(world):
    made = world(size=100, truth=lambda pool, score: 1000 * np.exp(score / 3), kind="number", votes=True)
    made.project.record({n: made.y[n] * (10 if n == 3 else 1) for n in range(50)})
    recorded = made.project.record(pd.DataFrame({"id": range(6), "label": 1.01 * made.y[:6], "who": "second"}))
    labels = made.project.labels()
    assert labels[3] == pytest.approx(1.01 * made.y[3]) and labels[2] == pytest.approx(1.005 * made.y[2], rel=0.003)
    assert recorded.disputed == 1


def test_a_precise_persons_number_counts_for_more():
    rng, item, person = np.random.default_rng(0), np.repeat(np.arange(300), 3), np.tile(np.arange(3), 300)
    truth = rng.normal(size=300)
    said = truth[item] + np.array([0.05, 0.1, 0.4])[person] * rng.normal(size=900)
    weights = true_numbers(np.zeros(300), np.ones(300), Votes(item, person, said))[1]
    assert np.std(np.bincount(item, weights * said) - truth) < 0.07  # the best is 0.044, and a plain mean 0.14


def test_a_second_person_is_asked_about_doubtful_labels_and_never_sees_the_first_answer(world):
    made = world(noise=0.1, votes=True, who="one")
    made.project.record({n: OTHER[y] if n < 15 else y for n, y in enumerate(made.y[:100])})
    batch = fewlabel.Project(made.pool, store=made.project.store, who="two").select(20, out="batch.csv")
    assert 4 <= (batch.id < 15).sum() <= (batch.id < 100).sum() < 10 and pd.read_csv("batch.csv").label.isna().all()
    assert (made.project.select(20).id >= 100).all()
    batch[batch.id < 100].assign(label=batch.id.map(made.project.labels())).to_csv("batch.csv", index=False)
    with pytest.raises(FewlabelError, match="not recorded yet"):  # although they agree with the labels
        made.project.select(out="batch.csv")


def test_mechanical_turks_results_and_notes(world):
    made = world(votes=True)
    results = {"WorkerId": ["A1", "A2", "A3"], "AssignmentStatus": ["Approved", "Submitted", "Rejected"]}
    pd.DataFrame(results | {"Input.id": 7, "Input.label": "", "Answer.category.label": ["ham", "ham", "spam"]}).to_csv(
        "turk.csv", index=False
    )
    made.project.record("turk.csv")
    made.project.record(pd.DataFrame({"id": [7], "label": "ham", "who": "a1", "note": "=1+1"}))
    made.project.export("labels.csv")
    assert made.project.export().answers[0] == "A1: ham; A2: ham" and ": =1+1" in Path("labels.csv").read_text()


def test_a_pools_own_column_who_names_no_labeller(world):
    pool = world().pool.rename(columns={"region": "who"})
    project = fewlabel.Project(pool, store="own.db", who="me")
    project.record(project.select(4).assign(label="ham"))
    assert set(project.export().labelled_by) == {"me"}


def test_guidelines_are_kept_as_text(world):
    Path("rules.md").write_text("<b>Spam</b> sells something.")
    made = world(guidelines="rules.md")
    made.label(2), Path("rules.md").unlink()
    assert (
        fewlabel.Project(made.pool, store=made.project.store)._pool.setup.guidelines == "<b>Spam</b> sells something."
    )
    with pytest.raises(FewlabelError, match="no file rules"):
        world(guidelines="rules.md")


def test_whoever_settled_a_label_can_correct_it_and_others_are_told_that_they_cannot(world):
    made = world(size=40, votes=True)
    made.project.record(votes_on(made.y, np.random.default_rng(0)))
    [item] = (reviewed := made.project.suspects(1)).id
    assert made.project.record(reviewed.assign(label="ham", who="lead")).corrected == 0
    spam = pd.DataFrame({"id": [item], "label": "spam"})
    with pytest.warns(fewlabel.DataWarning, match="change no label"):
        assert made.project.record(spam.assign(who="newcomer")).corrected == 0
    assert made.project.labels()[item] == "ham"
    assert made.project.record(spam.assign(who="lead")).corrected == 1 and made.project.labels()[item] == "spam"


def test_counts_and_credit_follow_the_consensus(world):
    made = world(size=100, votes=True)
    made.project.record(votes := votes_on(made.y, np.random.default_rng(0)).assign(note=lambda rows: rows.who + "'s"))
    labels = pd.Series(made.project.labels())
    assert made.project.status().tasks[0].classes == labels.value_counts().to_dict()
    made.project.export("labels.csv")
    exported, said = pd.read_csv("labels.csv"), votes.set_index(["id", "who"]).label
    assert said[list(zip(exported.id, exported.labelled_by, strict=True))].tolist() == exported.label.tolist()
    assert "hasty: hasty's" in exported.notes[0]


def test_people_are_judged_by_all_their_answers_without_votes_too(world):
    made = world(size=300)
    made.project.record(votes_on(made.y, np.random.default_rng(0)))
    found = made.project.labellers().set_index("who").accuracy.to_dict()
    assert found == pytest.approx({who: 1 - rate for who, rate in ERRORS.items()}, abs=0.06)


def test_a_person_whose_numbers_scatter_is_less_accurate(world):
    made, rng = world(size=60, votes=True, kind="number", truth=lambda _, score: score), np.random.default_rng(1)
    noises = {"first": 0.05, "second": 0.05, "rough": 1}
    rows = [(n, who, y + noise * rng.normal()) for n, y in enumerate(made.y) for who, noise in noises.items()]
    made.project.record(pd.DataFrame(rows, columns=["id", "who", "label"]))
    found = made.project.labellers().set_index("who")
    assert found.high["rough"] < 0.6 and found.low["first"] > 0.85
