"""Removing what an explanation names changes the prediction more than removing anything else."""

import json

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import FewlabelError


def value(project, items, why):
    predictor = project.predictor()
    if not predictor.kind.has_classes:
        return predictor.predict(items)
    return predictor.predict_proba(items)[:, predictor.classes_.tolist().index(why.label)]


@pytest.mark.parametrize(("kind", "head"), [("classes", None), ("classes", "centroid"), ("number", None)])
def test_the_labels_that_it_names_weigh_more_than_others(world, kind, head):
    made = world(size=200, truth=(lambda pool, score: score) if kind == "number" else None, kind=kind, head=head)
    made.project.record(labels := dict(enumerate(made.y[:30])))
    rng, named, others = np.random.default_rng(0), [], []
    for why in made.project.explain(range(100, 108)):
        top = [e.id for e in why.examples if e.weight * why.examples[0].weight > 0][:3]
        for changes, gone in ((named, top), (others, rng.permutation([*labels.keys() - top])[: len(top)])):
            without = world(size=200, kind=kind, head=head).project
            without.record({item: y for item, y in labels.items() if item not in gone})
            before, after = (value(project, made.pool[why.id : why.id + 1], why) for project in (made.project, without))
            changes.append((before - after)[0] * np.sign(why.examples[0].weight))
    assert np.mean(named) > 1.5 * np.abs(others).mean()


def test_the_column_that_decides_is_named_first(world):
    made = world(noise=0.1)
    made.label(audit=60)
    clear = made.pool[(made.pool.a - 0.5).abs() > 1][:10]
    assert {why.reasons[0].column for why in made.project.explain(clear)} == {"a"}


def test_the_word_that_decides_is_named_and_matters_most(tiny_encoders):
    rng, filler = np.random.default_rng(0), ["the", "order", "today", "please", "my", "was", "thanks", "again"]
    y = rng.choice(["refund", "login"], 120)
    pool = pd.DataFrame({"text": [" ".join(rng.permutation([*rng.choice(filler, 4), word])) for word in y]})
    project = fewlabel.Project(
        pool.assign(id=range(120), label=pd.Series(y[:60])), store="a.db", encoder=tiny_encoders.text
    )
    named = []
    for why in project.explain(range(60, 68)):
        words = why.text.split()
        shorter = [" ".join(other for other in words if other != word) for word in words]
        before, *after = value(project, [why.text, *shorter], why)
        assert why.reasons[0].words == words[np.argmin(after)]
        named.append(why.reasons[0].words == y[why.id])
        assert why.reasons[0].effect == pytest.approx(before - min(after), abs=1e-4)
    assert np.mean(named) > 0.7


def test_a_labelled_item_is_explained_without_its_own_label(world, cli):
    made = world(noise=0.1)
    odd = int(made.pool.a[:60].idxmax())
    made.pool.assign(label=pd.Series(made.y[:60]).mask(lambda y: y.index == odd, "ham")).to_csv("pool.csv", index=False)
    [why] = json.loads(cli(f"explain pool.csv {odd} --json").out)["explanations"]
    assert why["label"] == "spam" and str(odd) not in [example["id"] for example in why["examples"]]
    assert f"Item {odd} looks like spam" in cli(f"explain pool.csv {odd}").out
    with pytest.raises(FewlabelError, match="no item with the id 9999"):
        fewlabel.Project("pool.csv").explain(9999)
