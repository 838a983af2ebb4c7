"""Shares and means, and how often their intervals hold."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest

import fewlabel
from fewlabel import FewlabelError
from fewlabel.review.sampled import Sample
from fewlabel.selection.sampling import draw
from fewlabel.stats.thresholds import LEAST_RISK
from fewlabel.stats.totals import Round, error_weights, margins


def holds(row, truth):
    return row["low"] <= truth <= row["high"]


def test_rounds_with_even_chances_give_the_plain_sample_mean():
    y, turns, rounds = np.random.default_rng(0).normal(size=100), np.full(100, np.inf), []
    for turn, (start, stop) in enumerate([(0, 5), (5, 6), (6, 30)]):
        turns[start:stop] = turn
        rounds.append(Round(turn, (stop - start) / (100 - start), np.arange(start, stop), np.ones(stop - start)))
    weights, random = error_weights(turns, rounds)
    assert (1 + weights[:30]) @ y[:30] / 100 == pytest.approx(y[:30].mean())
    assert np.square(random).sum() / 100**2 == pytest.approx((1 - 30 / 100) / 30, rel=0.05)


def test_with_no_member_seen_the_interval_is_about_wilsons():
    below, above = margins(np.zeros(2), np.array([0, 1 / 200]), 0.9)
    assert (below, above) == pytest.approx((0, binomtest(0, 200).proportion_ci(0.9, "wilson").high), abs=5e-4)


@pytest.mark.parametrize(
    ("share", "skill", "boast"), [(0.3, 3, 1), (0.3, 0, 1), (0.02, 3, 1), (0.02, 0, 1), (0.3, 1, 5)]
)
def test_the_formula_holds_for_good_useless_and_boastful_models(share, skill, boast):
    rng, held = np.random.default_rng(0), []
    y = rng.random(5000) < share
    p = expit(boast * ((skill or 2) * (skill * (y - 0.5) + rng.normal(size=len(y))) + logit(share)))
    sizes = np.stack([p, 1 - p])
    for _ in range(300):
        rows, chances = draw(np.ones(len(y)), np.sqrt(p * (1 - p)), np.argsort(p), 100, rng)
        errors = (y - p)[rows] / chances
        typical = ((sizes[::-1] + LEAST_RISK) * sizes**3).sum(1) / ((sizes[::-1] + LEAST_RISK) * sizes**2).sum(1)
        variance = np.square([errors.clip(max=0), errors.clip(min=0)]) @ (1 - chances)
        below, above = margins(variance, typical * np.average(1 / chances, weights=1 / chances), 0.9)
        held.append(-below <= y.sum() - p.sum() - errors.sum() <= above)
    assert np.mean(held) >= 0.87


@pytest.mark.parametrize(("share", "noise"), [(0.3, 0.5), (0.3, 1e3), (0.02, 0.5)], ids=["good", "useless", "rare"])
def test_intervals_hold_for_someone_who_stops_as_soon_as_they_are_narrow(world, share, noise):
    held, errors = [], []
    for seed in range(14):
        made = world(size=400, share=share, noise=noise, seed=seed, classes=["ham", "spam"])
        made.label(20)
        for _ in range(3):
            made.label(audit=30)
            if (row := made.project.estimate().iloc[1]).high - row.low < 0.15:
                break
        groups = made.project.estimate("region").query("label == 'spam'").to_dict("records")
        held += [
            holds(row, share),
            *(holds(g, np.mean(made.y[made.pool.region == g["region"]] == "spam")) for g in groups),
        ]
        errors.append(row.share - share)
    assert np.mean(held) >= 0.87 and abs(np.mean(errors)) < 0.025


def test_a_good_model_narrows_the_interval_and_misleading_guesses_do_not_bias_it(world):
    made = world(size=2000, noise=0.1)
    made.label(20), made.label(audit=100)
    row, by_hand = made.project.estimate().iloc[1], binomtest(36, 120).proportion_ci(0.9, "wilson")
    assert holds(row, 0.3) and row.high - row.low < 0.6 * (by_hand.high - by_hand.low)
    guessed = fewlabel.Project(made.pool.assign(old="spam"), store="guessed.db", exclude="region", guess="old")
    guessed.record({item: made.y[item] for item in guessed.select(0, audit=100).id})
    assert holds(guessed.estimate().set_index("label").loc["spam"], 0.3)


def test_the_mean_of_a_skewed_number(world):
    held = []
    for seed in range(20):
        made = world(truth=lambda pool, score: np.exp(score), seed=seed, kind="number")
        made.label(audit=25), made.label(audit=25)
        held.append(holds(made.project.estimate().iloc[0], made.y.mean()))
    assert list(made.project.estimate()) == ["mean", "low", "high"] and np.mean(held) >= 0.85


def test_tags_have_a_share_each_and_a_full_count_is_exact(world):
    def tags(pool, score):
        return [["a"] * (a > 0) + ["b"] * (b > 1) for a, b in zip(pool.a, pool.b, strict=True)]

    made = world(size=150, truth=tags, kind="tags")
    made.label(audit=50)
    truth = [np.mean(made.pool.a > 0), np.mean(made.pool.b > 1)]
    assert all(map(holds, made.project.estimate().to_dict("records"), truth))
    made.project.record(dict(enumerate(made.y)))
    np.testing.assert_allclose(made.project.estimate()[["share", "low", "high"]].T, [truth] * 3)


def test_skipped_items_may_be_anything(world):
    made = world(noise=1e3, classes=["ham", "spam"])
    items = made.project.select(0, audit=200).id
    made.project.record({item: "?" if made.y[item] == "spam" and item % 4 else made.y[item] for item in items})
    found = made.project.estimate()
    assert holds(found.iloc[1], 0.3) and "skipped" in found.attrs["notes"][-1]


def test_copies_of_a_text_count_once_each(tiny_encoders):
    texts = ["buy now"] * 300 + [f"note {n}" for n in range(100)]
    project = fewlabel.Project(
        pd.DataFrame({"text": texts, "id": range(400)}), store="a.db", encoder=tiny_encoders.text
    )
    project.record({item: "ham" if item >= 300 else "spam" for item in project.select(0, audit=40).id})
    row = project.estimate().iloc[1]
    assert row.low == pytest.approx(0.75) and row.high < 0.8


def test_tasks_that_were_sampled_together_or_not_at_all(world):
    made = world(exclude=(), task="region")
    made.label(total=10), made.label(total=100)
    sample = Sample.of(made.project._pool, made.project._pool.data)
    assert sample.drawn.sum() == 30 and sample.stands_for.min() > 5
    assert holds(made.project.estimate().iloc[1], 0.3)
    north = fewlabel.Project(made.pool, store="north.db", task="region")
    north.record({item: made.y[item] for item in north.select(0, audit=40).id if made.pool.region[item] == "north"})
    south = north.estimate("Region").query("Region == 'south'")
    assert south.low.tolist() == pytest.approx([0, 0]) and south.high.tolist() == pytest.approx([1, 1])


def test_items_that_came_after_the_draws_widen_the_interval_until_a_new_audit(world):
    made = world()
    first = fewlabel.Project(made.pool[made.y == "ham"], store="grown.db", exclude="region", classes=["ham", "spam"])
    first.record(dict.fromkeys(first.select(0, audit=100).id, "ham"))
    grown = fewlabel.Project(made.pool, store="grown.db")
    assert holds(grown.estimate().iloc[1], 0.3) and "came after" in grown.estimate().attrs["notes"][-1]
    grown.record({item: made.y[item] for item in grown.select(0, audit=100).id})
    assert holds(row := grown.estimate().iloc[1], 0.3) and row.high - row.low < 0.2


def test_the_labels_that_it_asks_for_give_about_that_width(world):
    made = world(size=3000, noise=1e3)
    made.label(audit=100)
    made.label(audit=int(made.project.estimate(width=0.08).more_labels.max()))
    assert np.diff(made.project.estimate()[["low", "high"]])[0] == pytest.approx(0.08, rel=0.15)


def test_a_new_file_is_estimated_only_if_it_is_like_the_pool(world):
    made, new = world(), world(seed=1)
    made.label(audit=100)
    found = made.project.estimate("region", items=new.pool).query("region == 'north'")
    assert holds(found.iloc[1], np.mean(new.y[new.pool.region == "north"] == "spam"))
    with pytest.raises(FewlabelError, match="unlike the pool's"):
        made.project.estimate(items=new.pool.assign(b=new.pool.b + 4))


def test_refusals_and_the_command(world, cli):
    made = world()
    made.pool.to_csv("pool.csv", index=False)
    project = fewlabel.Project("pool.csv", exclude="region")
    project.record(dict(enumerate(made.y[:30])))
    assert "--audit" in cli("estimate pool.csv", code=2).err
    project.record({item: made.y[int(item)] for item in project.select(0, audit=50).id})
    assert "Did you mean 'region'?" in cli("estimate pool.csv --by regio", code=2).err
    assert "between 0 and 1" in cli("estimate pool.csv --level 90", code=2).err
    rows = json.loads(cli("estimate pool.csv --by region --json").out)["estimates"]
    assert pd.DataFrame(rows).equals(project.estimate("region"))
    assert "95% interval" in cli("estimate pool.csv --level 0.95 --report shares.html").out
    assert "image/svg+xml" in Path("shares.html").read_text()


@pytest.mark.parametrize("known", ["the spam", "all"])
def test_a_new_file_is_like_the_whole_pool_and_not_like_its_unlabelled_rest(world, known):
    made, new = world(noise=1.5), world(size=2000, noise=1.5, seed=1)
    made.project.record({n: y for n, y in enumerate(made.y) if known == "all" or (y == "spam" and n < 400)})
    made.label(audit=150) if known != "all" else None
    spam = made.project.estimate(items=new.pool).set_index("label").loc["spam"]
    assert 0.2 < spam.low < 0.3 < spam.high < 0.4
