import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel.planning.pilot import Pilot
from fewlabel.planning.stages import best_stage

TERMS = "--task shop --kind number --budget 200 --task-cost 10 --new-task-labels 3 --no-pause"


@pytest.fixture
def truth():
    data = fewlabel.linear_tasks(30, 20, inputs=2, mean=1, spread=0.5)
    pool = pd.DataFrame(data.x, columns=["a", "b"]).assign(
        id=[f"i{n}" for n in range(600)], shop=[f"s{t}" for t in data.task]
    )
    pool.to_csv("pool.csv", index=False)
    return pd.Series(data.y, pool.id)


def answer(cli, truth, rows=slice(None)):
    batch = pd.read_csv("batch.csv")
    batch["label"] = batch.id[rows].map(truth)
    batch.to_csv("batch.csv", index=False)
    cli("record pool.csv batch.csv")
    return batch.dropna()


def test_a_campaign_spends_its_budget_and_ends_with_a_model(cli, truth):
    assert "Open s" in cli("campaign pool.csv", TERMS).out
    assert "64 items are still unanswered" in cli("campaign pool.csv").out
    labelled = [answer(cli, truth, slice(60))]
    cli("select pool.csv")  # it follows the campaign too
    while not Path("model").exists():
        labelled.append(answer(cli, truth))
        state = json.loads(cli("campaign pool.csv --json").out)
    labelled = pd.concat(labelled)
    assert 10 * labelled.shop.nunique() + len(labelled) == state["money"]["spent"] == 200
    assert state["labels"] == labelled.shop.value_counts().to_dict() and labelled.id.is_unique
    assert "can buy no more" in cli("select pool.csv", code=2).err

    x = np.random.default_rng(0).normal(size=(50, 2))
    predictor = fewlabel.ActiveTask(pd.DataFrame(x, columns=["a", "b"]), "model").predictor()
    assert np.square(predictor.predict(pd.DataFrame(x, columns=["a", "b"])) - x.sum(1)).mean() < 0.1


def run(project, labels, *budget, **terms):
    while len((step := project.campaign(*budget, **terms)).batch):
        project.record({item: labels[item] for item in step.batch.id})
    return step


def shops(count, each):
    x = np.random.default_rng(0).normal(size=(count * each, 2))
    return pd.DataFrame(x, columns=["a", "b"]).assign(id=range(len(x)), shop=np.repeat(np.arange(count), each))


def test_a_campaign_pauses_where_there_is_no_more_to_learn_and_goes_on_if_asked():
    pool, rng = shops(46, 6), np.random.default_rng(1)
    levels = pd.Series(np.repeat(rng.normal(size=46), 6) + rng.normal(size=len(pool)))
    project = fewlabel.Project(pool.assign(label=levels.where(pool.shop < 36)), store="labels.db", task="shop")
    step = project.campaign(270, new_task_labels=2)
    assert step.model is not None and not len(step.batch)
    assert "paused with 54 left" in str(step) and "--no-pause" in str(step)
    with pytest.raises(fewlabel.FewlabelError, match="has paused"):
        project.select()
    assert len(project.campaign(pause=False).batch) == 54


def test_a_campaign_goes_on_until_its_target_is_shown_which_holds_in_tasks_that_it_never_opened(monkeypatch):
    monkeypatch.setattr("fewlabel.planning.rounds.WORTH", 1)  # no gain is enough
    pool, rng = shops(100, 20), np.random.default_rng(1)
    truth = pd.Series(np.where(pool.a + np.repeat(rng.normal(size=100), 20) > 0, "yes", "no"))
    project = fewlabel.Project(pool, store="labels.db", task="shop", kind="classes")
    project.target(accuracy=0.85)
    step = run(project, truth, 1500, new_task_labels=6, task_cost=10)
    answered = project.predict().label[~pool.shop.isin(step.labels)].dropna()
    assert step.paused and "is met" in str(step)
    assert len(answered) > 200 and (answered == truth[answered.index]).mean() >= 0.85


def test_the_model_leaves_out_last_labels_that_did_harm():
    def nearest(tasks):
        x, y = (np.concatenate(part) for part in zip(*tasks, strict=True))
        return lambda context_x, context_y, query_x: y[np.abs(query_x - x.T).argmin(1)]

    def best(noise):
        """Forty tasks of four sound labels, which are then given four more with this noise."""
        rng = np.random.default_rng(0)
        x = rng.uniform(size=(320, 1))
        y = np.sin(20 * x[:, 0]) + np.repeat([0, noise], 160) * rng.normal(size=320)
        return best_stage(Pilot.of(fewlabel.Dataset(x, y, np.arange(320) // 4 % 40), nearest, None, {}), 2, 0)

    assert best(0) == 320 and best(1) <= 160


def test_a_campaign_takes_tags():
    pool = shops(14, 16)
    tags = [["wide"] * (a > 0) + ["tall"] * (b > 0) for a, b in zip(pool.a, pool.b, strict=True)]
    step = run(fewlabel.Project(pool, store="labels.db", task="shop", kind="tags"), tags, 120, new_task_labels=3)
    step.model.save("model")
    predictor = fewlabel.load("model").adapt(pool[["a", "b"]][:3], tags[:3])
    assert step.money.spent == 120
    assert [set(found) for found in predictor.predict(pd.DataFrame({"a": [1, -1], "b": [1, 1]}))] == [
        {"wide", "tall"},
        {"tall"},
    ]


def test_a_campaign_resumes_after_a_kill(cli, truth):
    # Killed with the batch written and the store still locked.
    script = """
import os, signal, sys
from fewlabel.cli import main
from fewlabel.exchange import selecting
write = selecting.write_table
selecting.write_table = lambda *table: (write(*table), os.kill(os.getpid(), signal.SIGKILL))
main(["campaign", "pool.csv", *sys.argv[1:]])
"""
    assert subprocess.run([sys.executable, "-c", script, *TERMS.split()]).returncode == -9
    resumed, unbroken = (
        cli("campaign pool.csv --json", flags).out for flags in ("", f"{TERMS} --store other.db --out other.csv")
    )
    assert resumed == unbroken and json.loads(resumed)["ids"]


def test_small_tasks_and_a_small_budget_end_too(cli, truth):
    pd.read_csv("pool.csv").groupby("shop").head(3).head(9).to_csv("pool.csv", index=False)
    cli("campaign pool.csv", TERMS)
    assert len(answer(cli, truth)) == 9
    assert json.loads(cli("campaign pool.csv --budget 500 --json").out)["money"]["left"] == 500 - 39
    assert "The campaign is over" in cli("campaign pool.csv").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--budget 100 --new-task-labels 3", "--task"),
        ("--task shop", "(--budget and --new-task-labels"),
        (f"{TERMS} --budget 20", "already cost 24"),
        (f"{TERMS} --label-cost -1", "label_cost must be at least 0"),
        (f"{TERMS} --learner rigde", "Did you mean 'ridge'"),
    ],
)
def test_bad_terms_are_refused_and_not_stored(cli, truth, flags, message):
    assert message in cli("campaign pool.csv", flags, code=2).err
    assert not Path("pool.csv.fewlabel.db").exists()
