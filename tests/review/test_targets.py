"""Thresholds that keep a promise."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logit

import fewlabel
from fewlabel import FewlabelError
from fewlabel.live.classes import rename_events
from fewlabel.modelling.targets import Goal
from fewlabel.selection.sampling import draw
from fewlabel.serving.service import Service
from fewlabel.shipping import standalone


@pytest.mark.parametrize("measure", ["recall", "precision"])
@pytest.mark.parametrize(("share", "skill", "boast"), [(0.3, 3, 1), (0.3, 0, 1), (0.02, 3, 1), (0.3, 1.5, 4)], ids=str)
def test_a_promise_is_kept_at_its_level_by_good_useless_and_boastful_models(measure, share, skill, boast):
    rng, goal, kept, shown = np.random.default_rng(0), Goal(measure, "a", 0.8, 0.9), [], []
    y = rng.random(20_000) < share
    signal = skill * (y - 0.5) + rng.normal(size=len(y))
    scores = expit(boast * ((skill or 2) * signal + logit(share)))
    for _ in range(200):
        rows, chances = draw(np.ones(len(y)), scores**0.25, np.arange(len(y)), 600, rng)
        shown.append((found := goal.threshold(scores[rows], 1.0 * y[rows], 1 / chances)) is not None)
        flagged = scores >= (goal.safe if found is None else found)
        kept.append(flagged[y].mean() >= 0.8 if measure == "recall" else not flagged.any() or y[flagged].mean() >= 0.8)
    assert np.mean(kept) >= 0.87 and (np.mean(shown) > 0.7 or skill < 3 or share < 0.1)


def test_95_percent_takes_45_flawless_items():
    goal = Goal("recall", "a", 0.95, 0.9)
    few, enough = (goal.threshold(np.linspace(0.6, 0.9, n), np.ones(n), np.ones(n)) for n in (44, 45))
    assert few is None and enough == 0.6


@pytest.mark.parametrize("noise", [0.3, 1e3], ids=["good", "useless"])
def test_the_shipped_model_keeps_it_although_its_test_also_taught_it(world, noise):
    kept, flagged = [], []
    for seed in range(8):
        made = world(size=900, noise=noise, seed=seed)
        made.label(20), made.label(audit=100)
        made.project.target(recall={"spam": 0.8})
        rest = made.project.predict().query("source == 'predicted'")
        kept.append(np.mean(rest.label[made.y[rest.id] == "spam"] == "spam") >= 0.8)
        flagged.append(np.mean(rest.label == "spam"))
        made.project.target(accuracy=0.9)
        rest = made.project.predict().query("source == 'predicted'").dropna(subset="label")
        kept.append(rest.empty or np.mean(rest.label == made.y[rest.id]) >= 0.9)
    assert np.mean(kept) >= 0.87 and (np.mean(flagged) < 0.4) == (noise < 1)


def test_until_it_is_shown_predictions_are_safe_and_batches_are_random(world):
    made = world(size=2000, noise=0.2)
    made.label(12)
    [promise] = made.project.target(recall={"SPAM ": 0.9})
    assert promise.threshold is None and promise.more_labels > 22 and "cannot show" in str(promise)
    with pytest.warns(fewlabel.DataWarning, match="100% of the items are flagged as spam"):
        assert set(made.project.predict().query("source == 'predicted'").label) == {"spam"}
    with pytest.warns(fewlabel.DataWarning, match="cannot show"):
        made.project.predictor()
    assert made.project.status().tasks[0].review.reason.code in ("target", "too few")
    made.label(promise.more_labels)
    [promise] = made.project.status().promises
    assert promise.random_labels > 22 and promise.threshold and promise.share < 0.6


@pytest.mark.parametrize("target", [{"recall": {"spam": 0.9}}, {"precision": {"spam": 0.8}}, {"accuracy": 0.92}])
def test_every_way_to_predict_follows_the_stored_target(world, target):
    made, new = world(), world(size=200, seed=1).pool
    made.label(20), made.label(audit=250)
    before = made.project.predict(new).label.tolist()
    made.project.target(**target)
    project = fewlabel.Project(made.pool, store=made.project.store)
    labels = [label if isinstance(label, str) else None for label in project.predict(new).label]
    project.predictor().save("saved"), project.export_onnx("onnx")
    rows, saved = new[list("abc")].to_dict("records"), fewlabel.load("saved")
    assert labels != before and (None in labels) == ("accuracy" in target) and saved.predict(new).tolist() == labels
    for answers in (Service(saved).answers(rows), standalone.Predictor("onnx").predict(rows)):
        assert [answer["label"] for answer in answers] == labels
    assert project.target() == [] and project.predict(new).label.tolist() == before


def test_each_tag_can_have_a_target(world):
    def tags(pool, score):
        return [["a"] * (s > 0) + ["b"] * (b > 0) for s, b in zip(score, pool.b, strict=True)]

    made = world(truth=tags, kind="tags")
    made.label(audit=150)
    of_a, of_b = made.project.target(recall={"a": 0.9}, precision={"b": 0.9})
    found = made.project.predict().query("source == 'predicted'")
    for promise in (of_a, of_b):
        assert found.label.str.contains(promise.name).mean() == pytest.approx(promise.share, abs=0.005)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ({"recall": {"spamm": 0.9}}, "Did you mean 'spam'"),
        ({"recall": {"spam": 95}}, "between 0 and 1"),
        ({"recall": 0.9}, "for a class"),
        ({"accuracy": 1.0}, "between 0 and 1"),
        ({"accuracy": 0.999}, "at least 2,302 labels"),
        ({"accuracy": 0.9, "level": 90}, "level"),
        ({"recall": {"spam": 0.9}, "precision": {"spam": 0.9}}, "two promises"),
    ],
)
def test_a_bad_target_changes_nothing(world, target, cause):
    made = world(classes=["ham", "spam"])
    made.project.target(accuracy=0.8)
    before = made.project.store.read_bytes()
    with pytest.raises(FewlabelError, match=cause):
        made.project.target(**target)
    assert made.project.store.read_bytes() == before


def test_the_command(world, cli):
    made = world()
    made.pool.to_csv("pool.csv", index=False)
    project = fewlabel.Project("pool.csv", exclude="region")
    project.record({item: made.y[int(item)] for item in project.select(0, audit=150).id})
    assert "as in spam=0.95" in cli("target pool.csv --recall spam", code=2).err
    assert "90% recall for spam is met" in cli("target pool.csv --recall spam=90% --report target.html").out
    assert json.loads(cli("target pool.csv --json").out)["promises"][0]["value"] == 0.9
    assert "image/svg+xml" in Path("target.html").read_text() and "no target" in cli("target pool.csv --clear").out


def test_it_holds_for_new_items_although_labelling_took_the_hard_ones_out_of_the_pool(world):
    kept = []
    for seed in range(8):
        made, new = world(size=400, share=0.5, seed=seed), world(size=3000, share=0.5, seed=seed + 50)
        for strategy in ("auto", "margin", "margin", "margin"):
            made.label(55, strategy=strategy)
        made.label(audit=100)
        made.project.target(accuracy=0.9)
        answered = made.project.predict(new.pool).dropna(subset="label")
        kept.append(answered.empty or np.mean(answered.label == new.y[answered.index]) >= 0.9)
    assert np.mean(kept) >= 0.87


def test_a_pool_that_is_all_labelled_shows_it(world):
    made, new = world(size=400), world(size=2000, seed=1)
    made.project.record(dict(enumerate(made.y)))
    [promise] = made.project.target(recall={"spam": 0.9})
    flagged = made.project.predict(new.pool).label == "spam"
    assert promise.random_labels == 400 and flagged[new.y == "spam"].mean() >= 0.9 and flagged.mean() < 0.6


def test_it_follows_its_class_to_a_new_name_and_a_threshold_overrides_it(world):
    made = world()
    made.label(20), made.label(audit=100)
    [before] = made.project.target(recall={"spam": 0.8})
    with (pool := made.project._pool).transaction() as events:
        events += rename_events(pool, None, "spam", "junk", "reader")
    [after] = made.project.status().promises
    assert after.name == "junk" and after.threshold == pytest.approx(before.threshold, rel=0.02)
    overridden = made.project.predict(threshold=0.5)
    made.project.target()
    assert overridden.equals(made.project.predict(threshold=0.5))


@pytest.mark.parametrize("command", ["estimate pool.csv", "target pool.csv --accuracy 0.8"])
def test_a_report_overwrites_neither_the_pool_nor_its_labels(world, cli, command):
    made = world(size=60)
    made.pool.assign(label=made.y).to_csv("pool.csv", index=False)
    cli("target pool.csv --recall spam=0.5")
    before = {path: path.read_bytes() for path in (Path("pool.csv"), Path("pool.csv.fewlabel.db"))}
    assert all("would overwrite" in cli(f"{command} --report {path}", code=2).err for path in before)
    assert before == {path: path.read_bytes() for path in before}
