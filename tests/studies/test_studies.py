import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

import fewlabel
from fewlabel.data.public.images import CIFAR_FS
from fewlabel.models.pipeline import Pipeline
from fewlabel.studies import STUDIES, active_trial
from fewlabel.studies.active_episodes import saving
from fewlabel.studies.claims import Claim, Estimate, controlled, marked
from fewlabel.studies.comparison import parts_of
from fewlabel.studies.config import Images
from fewlabel.studies.online_allocation import WORLDS
from fewlabel.studies.regression_allocation import GridLosses


@pytest.fixture(scope="module")
def folder(tmp_path_factory, stripes):
    """Small stand-ins for the image sets. The studies also write here, and so share their trials."""
    folder, data = tmp_path_factory.mktemp("studies"), stripes(classes=15, each=64)

    def encoded(pixels):
        Image.fromarray(pixels).save(content := io.BytesIO(), "png")
        return content.getvalue()

    table, number = pd.DataFrame({"image": map(encoded, data.x), "label": data.y}), np.arange(len(data)) // 64
    table.assign(fewshot_split=np.array(["train", "val", "test"])[number // 5]).to_parquet(
        folder / "mini_imagenet.parquet"
    )
    table.assign(alphabet=(number // 5).astype(str), split=np.where(number < 5, "background", "evaluation")).to_parquet(
        folder / "omniglot.parquet"
    )
    names = [*"abcde", *CIFAR_FS["val"].split()[:5], *CIFAR_FS["test"].split()[:5]]
    table.assign(label=np.array(names)[number]).to_parquet(folder / "cifar100.parquet")
    return folder


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_writes_its_figure_numbers_and_report(name, folder, cli):
    printed = cli("reproduce", name, "--scale quick --data-dir", folder, "--out", folder).out
    numbers, page = json.loads((folder / f"{name}.json").read_bytes()), (folder / f"{name}.html").read_text("utf-8")
    assert Image.open(folder / f"{name}.png").width > 500 and "<img" in page
    for claim in filter(lambda claim: claim["estimate"], numbers["claims"]):
        assert claim["estimate"]["low"] <= claim["estimate"]["value"] <= claim["estimate"]["high"]
        assert claim["result"] in page and claim["result"] in printed and claim["verdict"] == "too noisy to tell"


def test_a_study_resumes_and_shares_its_trials(folder, monkeypatch):
    first = fewlabel.reproduce("active-training", "quick", data_dir=folder, out=folder)
    monkeypatch.setattr(active_trial, "train", lambda *_, **__: pytest.fail("it trained again"))
    assert fewlabel.reproduce("active-training", "quick", data_dir=folder, out=folder) == first
    assert fewlabel.reproduce("contexts", "quick", data_dir=folder, out=folder).claims
    assert first.claims[-1] == Claim("The same on tieredImageNet", "", "", "not run", origin="repeat")


def test_the_list_and_mistakes(cli):
    assert [study["name"] for study in json.loads(cli("reproduce --list --json").out)] == list(STUDIES)
    assert "Did you mean 'linear'" in cli("reproduce lineal", code=2).err
    assert "no scale 'huge'" in cli("reproduce linear --scale huge", code=2).err
    assert not Path("studies").exists()


def test_the_interval_of_a_mean_is_students():
    runs = [1.0, 2.5, 2.0, 4.0]
    found = Estimate.of(runs)
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(runs, 0).confidence_interval()))


def test_comparisons_are_paired():
    ratio = Estimate.of([[2, 1], [20, 10], [200, 100]], lambda mean: mean[0] / mean[1])
    assert (ratio.low, ratio.high) == pytest.approx((2, 2))


@pytest.mark.parametrize(
    ("low", "high", "within", "gain"),
    [
        (0.45, 0.55, "holds", "holds"),
        (0.55, 0.7, "too noisy to tell", "holds"),
        (-0.2, 0.3, "does not hold", "does not hold"),
        (-0.2, 0.8, "too noisy to tell", "too noisy to tell"),
    ],
)
def test_verdicts(low, high, within, gain):
    found = Estimate((low + high) / 2, low, high)
    assert (Claim.within("", found, 0.4, 0.6).verdict, Claim.gain("", found).verdict) == (within, gain)


def test_a_failed_control_leaves_claims_unjudged_either_way():
    clear, noisy, absent = (Claim.gain("", Estimate(1, *ends)) for ends in [(0.5, 2), (-1, 2), (-1, 0)])
    assert [c.verdict for c in controlled(clear, clear, absent)] == ["holds", "holds", "does not hold"]
    assert [c.verdict for c in controlled(noisy, clear, absent)[1:]] == ["this set-up cannot tell"] * 2
    assert [c.origin for c in marked("repeat", *controlled(clear, clear))] == ["control", "repeat"]


def test_the_saving_in_episodes():
    slow, fast = [0, 1, 2, 3, 4], [0, 2, 4, 5, 6]
    assert (saving(np.array([slow, fast])), saving(np.array([fast, slow]))) == (0.5, -0.5)


def test_a_noisy_grid_widens_the_interval_of_a_ratio_to_its_optimum():
    tasks = np.array([5, 20, 80])

    def ratio(*optima):
        losses = np.log(tasks / np.array(optima)[:, None]) ** 2
        return GridLosses([(100, n) for n in tasks], losses).over_optima(np.full((len(optima), 1), 10))

    steady, noisy = ratio(20, 20, 20), ratio(16, 20, 25)
    assert (steady.low, steady.high, noisy.value) == pytest.approx((0.5, 0.5, 0.5))
    assert noisy.low < 0.4 and noisy.high > 0.6


def test_modes():
    assert [*map(parts_of, ["TeCtx", "TrCtx+TrQry", "TrQry+TeCtx"])] == [
        ("RANDOM", "entropy"),
        ("TrCtx+TrQry", "random"),
        ("TrQry", "entropy"),
    ]


@pytest.fixture
def images(blobs):
    return Images(blobs(classes=8, each=20, spread=3).x, np.arange(160) // 20, np.zeros(160, dtype=int))


def test_modes_start_alike(images):
    scenario = active_trial.Scenario("blobs", "small", ways=4, shots=5, episodes=5, test_episodes=6, checkpoints=1)
    trials = (active_trial.Trial(scenario, "protonet", mode, 0) for mode in ("RANDOM", "TrQry"))
    random, active = (active_trial.run_trial(images, images, "cpu", trial) for trial in trials)
    assert random["curve"][0] == active["curve"][0] and random["curve"] != active["curve"]


@pytest.mark.parametrize("strategy", ["random", "entropy"])
def test_balanced_test_episodes_are_stratified_and_small_classes_give_a_quarter(images, strategy):
    scenario = active_trial.Scenario("blobs", "small", ways=4, shots=10, episodes=0, test_episodes=3, balanced=True)
    meta_test, model = (
        active_trial.MetaTest(images, scenario, 0, "cpu"),
        fewlabel.train(images.dataset(), steps=0, validation=0),
    )
    meta_test.score(model, "random")
    context, queries = meta_test.episodes(Pipeline(model.encoder, model, "model"), strategy)
    for sides in zip(context, queries, meta_test.held_out, strict=True):
        assert [np.unique(images.y[rows], return_counts=True)[1].tolist() for rows in sides] == [[5] * 4] * 3
        assert len(set(np.concatenate(sides))) == 60


def test_the_online_algorithms_steps_end_where_neither_arm_can_be_paid():
    world = replace(WORLDS[2], task_cost=10, budget=100)
    assert world.walk(lambda arms: arms[0]) == (7, 4) and world.walk(lambda arms: arms[-1]) == (4, 14)
