import json
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fewlabel


@pytest.fixture
def shops():
    data = fewlabel.linear_tasks(16, 16, inputs=2, mean=1.0)
    frame = pd.DataFrame({"shop": data.task, "a": data.x[:, 0], "b": data.x[:, 1], "sales": data.y})
    frame.assign(part=["old"] * 192 + ["new"] * 64).to_csv("shops.csv", index=False)
    return "shops.csv --task shop --label sales"


def test_help_loads_neither_torch_nor_transformers():
    script = "import sys; sys.modules.update(torch=None, transformers=None); from fewlabel.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "train", "--help"], capture_output=True, text=True)
    assert done.returncode == 0 and "Meta-train" in done.stdout


def test_the_demo_runs_offline_and_writes_a_report(cli, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the demo used the network"))
    assert "10 digits found" in cli("demo").out
    report = Path("fewlabel-demo/report.html").read_text(encoding="utf-8")
    assert report.count("<img") == 5 and report.count("data are generated") == 2  # four figures are of the plan


def test_train_evaluate_select_and_predict_with_a_model(cli, shops):
    assert "beats no training" in cli("train", shops, "--where part=old --out model").out
    evaluated = cli("evaluate", shops, "--where part=new --model model --labels 2,4 --episodes 10 --json")
    assert len(json.loads(evaluated.out)["scores"]) == 6 and "Warning" not in evaluated.err

    frame = pd.read_csv("shops.csv").query("part == 'new'")
    frame.drop(columns="sales").to_csv("pool.csv", index=False)
    cli("select pool.csv --task shop --model model -n 2")
    assert len(pd.read_csv("batch.csv")) == 8
    cli("predict pool.csv")  # the prior alone
    assert ((pd.read_csv("predictions.csv").label - frame.sales.values) ** 2).mean() < 0.2


def test_training_flags_reach_the_learner(cli, shops):
    cli("train", shops, "--learner maml --backbone mlp --steps 4 --inner-steps 2 --inner-lr 0.25 --report curve.html")
    model = fewlabel.load("model")
    assert (model.history.steps, model.learner.options.inner_steps, model.learner.inner_lr) == ([0, 4], 2, 0.25)
    assert Path("curve.html").read_text(encoding="utf-8").count("<img") == 2
    assert len(list(Path("model").iterdir())) == 2


def test_plan(cli, shops):
    planned = cli(
        "plan", shops, "--budget 500 --task-cost 10 --new-task-labels 3 --repeats 1 --exclude part --owned 2x4 --json"
    )
    result = json.loads(planned.out)
    assert (
        result["tasks"] * (10 + result["labels_per_task"]) - 2 * (10 + min(4, result["labels_per_task"]))
        == result["cost"]
        <= 500
    )
    assert "16 tasks from shop" in planned.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("status missing.csv", "no file or folder"),
        ("train shops.csv", "--label"),
        ("train shops.csv --label sales", "--task"),
        ("evaluate shops.csv --labels few", "whole numbers"),
        ("predict shops.csv", "no labels to predict from"),
        ("select shops.csv --out batch.pdf", "Cannot write a .pdf"),
        ("select shops.csv --model nowhere", "no model in"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message_and_changes_nothing(cli, shops, command, message):
    printed = cli(command, code=2)
    assert printed.out == "" and printed.err.count("Error") == 1 and message in printed.err
    assert [path.name for path in Path().iterdir()] == ["shops.csv"]


def test_plan_from_theory_says_what_it_assumed(cli):
    out = cli(
        "plan --budget 1024 --new-task-labels same --dimension 32 --noise 0.2 --spread 0.2 --report plan.html"
    ).out
    assert "32 independent inputs" in out and "equation 9, which has no cost for a task, gives 6.4 tasks" in out
    assert "no power analysis" in Path("plan.html").read_text(encoding="utf-8")
    assert "--dimension, --noise and --spread" in cli("plan --budget 100 --new-task-labels 5", code=2).err


def test_grid(cli, shops):
    flags = "--budget 40,60 --labels-per-task 4,6,10 --new-task-labels 3 --repeats 2 --exclude part --report grid.html"
    assert "to the power" in cli("grid", shops, flags).out
    assert "Which allocation did best?" in Path("grid.html").read_text(encoding="utf-8")
