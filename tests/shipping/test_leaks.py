"""An export holds only what was asked for. Its bytes are searched for what it must not have."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel import files
from fewlabel.shipping import standalone


def customers(seed=0):
    rng = np.random.default_rng(seed)
    pool = pd.DataFrame(rng.normal(size=(200, 2)), columns=["x", "z"]).assign(id=[f"item{n:03}" for n in range(200)])
    is_b = pool.index >= 100
    pool = pool.assign(
        customer=np.where(is_b, "bravo", "alpha"), plan=np.where(is_b & (pool.z > 0), "secretplan", "basic")
    )
    labels = np.where(pool.x > 0, "yes", np.where(is_b & (pool.z < -0.5), "secretclass", "no"))
    return pool.assign(label=pd.Series(labels).where(pool.index % 100 < 40))


def content(*folders):
    return b"".join(
        path.read_bytes() for folder in folders for path in sorted(Path(folder).rglob("*")) if path.is_file()
    )


def found_rows(features, exported):
    """For each row of features, whether its first number is in the bytes, in single or double precision."""
    return np.array([any(np.array(x, type).tobytes() in exported for type in "fd") for x in features[:, 0].tolist()])


@pytest.mark.parametrize("sharing", ["--shared", "--separate"])
def test_one_customers_export_has_nothing_of_another(cli, sharing):
    for folder, other in (("one", customers()), ("two", customers(seed=1))):
        pd.concat([customers()[:100], other[100:]]).to_csv(f"{folder}.csv", index=False)
        cli(f"select {folder}.csv --task customer {sharing} -n 3 --out {folder}-batch.csv")
        cli(f"export {folder}.csv --predictor {folder}/saved --onnx {folder}/onnx")
        cli(f"export {folder}.csv --where customer=alpha --predictor {folder}/saved --onnx {folder}/onnx")
    assert content("one") == content("two")  # whatever the other customer's rows and labels are
    cli("export one.csv --where customer=alpha --history --out one/history.csv")
    cli("export one.csv --where customer=alpha --out one/labels.csv")
    assert b"alpha" in content("one") and b"item099" not in content("one/saved")
    assert not any(secret in content("one") for secret in (b"bravo", b"secret", b"item1"))


def test_an_unlabelled_row_and_its_rare_category_stay_at_home():
    pool = customers().drop(columns="customer")
    pool.loc[[70, 71], "plan"] = "rareplan"
    project = fewlabel.Project(pool, store="a.db")
    project.predictor().save("saved"), project.export_onnx("onnx")
    [model] = project.predictor().models
    features, is_labelled = model.features(project.predictor().read(pool)).rows, pool.label.notna().to_numpy()
    assert found_rows(features, content("saved"))[is_labelled].all()  # so the search can find a row
    assert not found_rows(features, content("saved", "onnx"))[~is_labelled].any()
    assert b"rareplan" not in content("saved", "onnx")


def test_a_separate_task_is_unmoved_by_words_in_anothers_column():
    pool = customers()
    worded = pool.assign(z=pool.z.astype(object).where(pool.customer == "alpha", np.where(pool.z > 0, "high", "low")))
    one, two = (
        fewlabel.Project(rows, store=f"{n}.db", task="customer", separate=True).predict()[:100]
        for n, rows in enumerate([pool, worded])
    )
    assert one.label.equals(two.label) and np.allclose(one.confidence, two.confidence, atol=1e-3)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("is_onnx", [False, True])
def test_a_killed_export_is_never_a_mixture_and_can_be_run_again(monkeypatch, is_onnx):
    pool, replace = customers(), files._replace
    flipped = pool.assign(label=pool.label.map({"yes": "no", "no": "yes"}))
    old, new = (
        fewlabel.Project(rows, store=f"{n}.db", task="customer", separate=True).predictor()
        for n, rows in enumerate([pool, flipped])
    )
    write = fewlabel.export_onnx if is_onnx else lambda predictor, folder: predictor.save(folder)

    def predicted(folder):
        if is_onnx:
            return [answer["label"] for answer in standalone.Predictor(folder).predict(pool.to_dict("records"))]
        return fewlabel.load(folder).predict(pool).tolist()

    for survived in range(6 if is_onnx else 2):
        folder, writes = f"export{survived}", itertools.count()
        if survived:
            write(old, folder)

        def replace_or_die(draft, path, writes=writes, survived=survived):
            if next(writes) == survived:
                raise Killed
            replace(draft, path)

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(files, "_replace", replace_or_die)
            write(new, folder)
        if survived and is_onnx:
            with pytest.raises(ValueError, match="again"):
                predicted(folder)
        elif survived:
            assert predicted(folder) == old.predict(pool).tolist()
        write(new, folder)
        assert predicted(folder) == new.predict(pool).tolist()
