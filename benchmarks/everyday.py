"""The defaults on everyday texts, tables and numbers, beside scikit-learn.

    everyday.py sets         on the sets that were set aside: the lead, the saving, and what it says of itself
    everyday.py photos       classes that cut across the clusters
    everyday.py ordered      five moods as an ordered scale, and as plain classes
    everyday.py irrelevant   what a column that says nothing costs
    everyday.py setfit       SetFit on two sets of texts (`make peers`; slow)

The baseline is the best in hindsight, for each set and budget, of a few scikit-learn models, with random labels or
margin sampling. For texts and photos they read the same encoder's vectors as we do, and for texts TF-IDF too. The
saving is counted in random labels.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter
from shared import data_file, everyday_sets, halves, label, points, sets_in, task_on, unseen_sets, with_interval
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import normalize, scale

import fewlabel
from fewlabel.data.images import open_image
from fewlabel.encoders.defaults import DEFAULT_ENCODERS

BUDGETS, FURTHER = [20, 50, 100, 200], [10, 20, 50, 100, 200, 400, 800]


def centred(vectors):
    return normalize(vectors - vectors.mean(0))


def baselines(items, kind):
    linear = [LogisticRegression(C=c, class_weight="balanced", max_iter=300) for c in (1, 10)]
    if not isinstance(items, pd.DataFrame):
        return [(centred(fewlabel.embed(items)), model) for model in linear]
    if "text" in items:
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(items.text)
        return [(words, linear[1])] + [(centred(fewlabel.embed(items.text.tolist())), model) for model in linear]
    table = pd.get_dummies(items, dtype=float)
    x = scale(table.fillna(table.mean()))
    if kind == "number":
        trees = ExtraTreesRegressor(50, random_state=0), GradientBoostingRegressor(random_state=0)
        return [(x, model) for model in (RidgeCV(np.logspace(-2, 3)), *trees)]
    forest = RandomForestClassifier(50, min_samples_leaf=2, class_weight="balanced", random_state=0)
    return [(x, linear[0]), (x, forest)]


def scores(x, model, y, order, held, budgets):
    def score(rows):
        fitted = (model if len(set(y[rows])) > 1 else DummyClassifier()).fit(x[rows], y[rows])
        return points(y[held], fitted.predict(x[held]))

    return [score(order[:n]) for n in budgets]


def at_random(models, y, seed):
    """[models, FURTHER]"""
    return [scores(x, model, y, *halves(len(y), seed), FURTHER) for x, model in models]


def by_margin(x, model, y, seed):
    """[BUDGETS]. Batches are random until two classes have been seen."""
    order, held = halves(len(y), seed)
    for n in range(10, BUDGETS[-1], 10):
        rows, rest = order[:n], order[n:]
        if len(set(y[rows])) > 1:
            p = np.sort(model.fit(x[rows], y[rows]).predict_proba(x[rest]))
            order = np.append(rows, rest[np.argsort(p[:, -1] - p[:, -2])])
    return scores(x, model, y, order, held, BUDGETS)


def best_of(runs):
    """[seeds, ways, budgets] to [seeds, budgets], by the way with the best mean at each budget."""
    return runs[:, runs.mean(0).argmax(0), range(runs.shape[2])]


def chosen(items, y, kind, seed):
    """A row for each of BUDGETS: the score, and what the model says of itself against what it does."""
    pool, held = halves(len(y), seed)
    task, test, rows = task_on(items, pool, kind=kind, seed=seed), getattr(items, "iloc", items)[held], []
    for budget in BUDGETS:
        made, curve = label(task, y[pool], budget, batch=10).predictor().predictions(test), task.review().curve
        if kind == "number":
            unit = truth = np.sqrt(np.mean(np.square(made.label - y[held])))
            trust = np.mean((made.interval[:, 0] <= y[held]) & (y[held] <= made.interval[:, 1]))
        else:
            unit, truth = 1, np.mean(right := made.label == y[held])
            excess = (made.confidence - right)[made.confidence.argsort()]
            trust = np.mean([abs(tenth.mean()) for tenth in np.array_split(excess, 10)])
        rows.append({"score": points(y[held], made.label), "trust": trust})
        if curve and budget >= 50:
            said = {"held": 1.0 * (curve.low <= truth <= curve.high), "width": (curve.high - curve.low) / unit}
            rows[-1] |= said | {"off": abs(curve.value - truth) / unit}
    return pd.DataFrame(rows, BUDGETS)


def compare(sets, seeds):
    groups = {}
    for name, items, y, kind in sets:
        models = baselines(items, kind)
        random = np.array([at_random(models, y, seed) for seed in seeds])
        rivals = random[:, :, np.isin(FURTHER, BUDGETS)]
        if kind == "classes":
            rivals = np.hstack([rivals, [[by_margin(*model, y, seed) for model in models] for seed in seeds]])
        runs = [chosen(items, y, kind, seed) for seed in seeds]
        ours = np.array([run.score for run in runs])
        leads = ours.mean(1) - best_of(rivals).mean(1)
        matching = np.interp(ours.mean(0)[1:3], np.maximum.accumulate(best_of(random).mean(0)), np.log(FURTHER))
        saving = np.mean(matching - np.log(BUDGETS[1:3]))
        print(f"{name}: {ours.mean(0).round(1)}, lead {leads.mean():.1f}, saving {np.exp(saving):.1f}x", flush=True)
        groups.setdefault(name.split("/")[0], []).append((leads, saving, pd.concat(runs)))
    for folder, rows in groups.items():
        leads, savings, runs = zip(*rows, strict=True)
        said, trust = pd.concat(runs).mean(), pd.concat(runs).trust[100].mean()
        print(f"{folder}: lead {with_interval(np.ravel(leads), '.1f')}, saving {np.exp(np.mean(savings)):.1f}x")
        print(
            f"  the range held in {said.held:.0%}, {100 * said.width:.0f} wide; the value was {100 * said.off:.1f} off"
        )
        print(f"  at 100 labels, {'coverage' if folder == 'numbers' else 'calibration error'} {trust:.3f}")


def photos():
    """Every other photo of CIFAR-100's validation classes is changed, whatever it shows."""
    data = fewlabel.read(data_file("cifar100.parquet"), inputs="image", where="fewshot_split=val")
    originals = [open_image(image) for image in np.random.default_rng(0).permutation(data.x)[:700]]
    changes = {
        "turned": lambda image: image.rotate(90),
        "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(0.6)),
        "tinted": lambda image: Image.blend(image, Image.new("RGB", image.size, "orange"), 0.2),
    }
    for name, change in changes.items():
        pixels = np.array([change(image) if n % 2 else image for n, image in enumerate(originals)])
        yield f"photos/{name}", pixels, np.array(["plain", name])[np.arange(len(pixels)) % 2], "classes"


def ordered(seeds):
    scale = ["very negative", "negative", "neutral", "positive", "very positive"]
    [(_, items, y, _)] = sets_in([data_file("practice/texts/five_moods.csv")])

    def steps_off(kind, seed):
        pool, held = halves(len(y), seed)
        task = label(task_on(items, pool, kind=kind, classes=scale, seed=seed), y[pool], 150, batch=10)
        predicted = task.predictor().predict(items.iloc[held])
        return np.array([abs(scale.index(a) - scale.index(b)) for a, b in zip(predicted, y[held], strict=True)])

    ours, plain = (np.array([steps_off(kind, seed) for seed in seeds]) for kind in ("ordered", "classes"))
    for name, a, b in (("Steps off", ours, plain), ("Accuracy", ours == 0, plain == 0)):
        print(f"{name}: {a.mean():.3f}, as classes {b.mean():.3f}, difference {with_interval(a.mean(1) - b.mean(1))}")


def irrelevant(seeds):
    sets, rng = list(everyday_sets("texts", "tables")), np.random.default_rng(0)
    texts = next(items.text for name, items, *_ in sets if name == "texts/trec")
    costs = {"number": [], "category": [], "text": []}
    for _, items, y, kind in sets:
        added = {
            "number": {"noise": rng.normal(size=len(y))},
            "category": {"branch": rng.choice(list("abcde"), len(y))},
            "text": {"remark": rng.choice(texts, len(y))},
        }
        plain = [chosen(items, y, kind, seed).score for seed in seeds]
        for name, columns in added.items():
            noisy = [chosen(items.assign(**columns), y, kind, seed).score for seed in seeds]
            costs[name] += np.subtract(plain, noisy).tolist()
    for name, lost in costs.items():
        by_budget = f"{np.mean(lost, 0).round(1)} at {BUDGETS} labels"
        print(f"An irrelevant {name} costs {with_interval(np.mean(lost, 1), '.1f')} points: {by_budget}")


def setfit(seeds):
    """With 50 labels: random ones for SetFit, at its defaults, on our default encoder."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    for name, items, y, kind in everyday_sets("texts"):
        for seed in seeds if name in ("texts/sst2", "texts/trec") else ():
            (pool, held), texts = halves(len(y), seed), ("query: " + items.text).to_numpy()
            names, codes = np.unique(y, return_inverse=True)
            model = SetFitModel.from_pretrained(DEFAULT_ENCODERS["text"])
            examples = Dataset.from_dict({"text": list(texts[pool[:50]]), "label": codes[pool[:50]]})
            Trainer(model, TrainingArguments(seed=seed, save_strategy="no", report_to="none"), examples).train()
            theirs = points(y[held], names[np.asarray(model.predict(list(texts[held])))])
            print(
                f"{name}, seed {seed}: SetFit {theirs:.1f}, fewlabel {chosen(items, y, kind, seed).score[50]:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["sets", "photos", "ordered", "irrelevant", "setfit"])
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parts = {
        "sets": lambda seeds: compare(unseen_sets("texts", "languages", "tables", "numbers"), seeds),
        "photos": lambda seeds: compare(photos(), seeds),
        "ordered": ordered,
        "irrelevant": irrelevant,
        "setfit": setfit,
    }
    parts[options.part](range(options.seeds))
