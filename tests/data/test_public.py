import hashlib
import io
import json
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewlabel import FewlabelError, public_data
from fewlabel.data.public import downloads


@pytest.fixture
def publish(monkeypatch):
    """Serves a file from 127.0.0.1 in place of its real address. No other address is left to try."""
    Path("server").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="server"))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    known = set(downloads.FILES)
    monkeypatch.setattr(downloads, "FILES", {})

    def publish(name, content):
        assert name in known
        Path("server", Path(name).name).write_bytes(content)
        address = f"http://127.0.0.1:{server.server_port}/{Path(name).name}"
        downloads.FILES[name] = (address, f"md5:{hashlib.md5(content).hexdigest()}")

    yield publish
    server.shutdown()
    server.server_close()


def test_banking77_is_downloaded_once(publish, cli):
    publish("banking77/train.csv", b'text,category\n"Where, oh where, is it?",card_arrival\n')
    publish("banking77/test.csv", b"text,category\nI lost it,lost_card\n")
    assert public_data("banking77").y.tolist() == ["card_arrival", "lost_card"]
    shutil.rmtree("server")
    cli("fetch banking77 --out tickets.csv --unlabelled")
    assert pd.read_csv("tickets.csv").values.tolist() == [["Where, oh where, is it?", "train"], ["I lost it", "test"]]
    assert "may hold labels" in cli("fetch banking77 --out tickets.csv", code=2).err


def test_clinc150_gets_its_domains(publish, cli):
    publish("clinc150/data_full.json", json.dumps({"val": [["pay", "bill"]], "oos_test": [["hum", "oos"]]}).encode())
    publish("clinc150/domains.json", b'{"banking": ["bill"]}')
    cli("fetch clinc150 --out clinc.csv --data-dir data")
    assert pd.read_csv("clinc.csv").values.tolist() == [
        ["pay", "bill", "banking", "val"],
        ["hum", "oos", "oos", "test"],
    ]


@pytest.mark.parametrize(("page", "cause"), [("<html>Sign in</html>", "not the expected file"), (None, "HTTPError")])
def test_an_error_page_is_never_kept_as_data(publish, page, cause):
    publish("banking77/train.csv", b"text,category\n")
    Path("server/train.csv").write_text(page) if page else Path("server/train.csv").unlink()
    with pytest.raises(FewlabelError, match=cause):
        public_data("banking77", data_dir="data")
    assert not [path for path in Path("data").rglob("*") if path.is_file()]


def test_cifar_records_become_upright_images_of_their_split(publish):
    planes = np.zeros((3, 32, 32), np.uint8)
    planes[0, 1, 2] = 255  # red, in row 1 and column 2
    files = {
        "fine_label_names.txt": b"apple\nbaby\n",
        "train.bin": bytes([9, 1, *planes.flat]),
        "test.bin": bytes(3074),
    }
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            (member := tarfile.TarInfo(f"cifar-100-binary/{name}")).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    publish("cifar-100-binary.tar.gz", content.getvalue())
    test = public_data("cifar100", "test")
    assert test.y.tolist() == ["baby"] and test.x[0][1, 2].tolist() == [255, 0, 0] and test.x[0].sum() == 255
    assert public_data("cifar100", "train").y.tolist() == ["apple"]


@pytest.mark.parametrize("unpacked", [False, True])
def test_omniglot_halves_the_evaluation_alphabets(publish, write_images, unpacked):
    drawings = ["background/Greek", "evaluation/Tibetan", "evaluation/Angelic"]
    root = write_images("omniglot-py", *(f"images_{name}/character01/1_01.png" for name in drawings))
    for name in () if unpacked else ("images_background", "images_evaluation"):
        publish(f"{name}.zip", Path(shutil.make_archive(name, "zip", root, name)).read_bytes())
    found = [public_data("omniglot", split, "." if unpacked else "data").y[0] for split in ("train", "val", "test")]
    assert found == ["Greek/character01", "Angelic/character01", "Tibetan/character01"]


@pytest.mark.parametrize("layout", ["folders", "lists", "splits"])
@pytest.mark.parametrize("name", ["mini_imagenet", "tiered_imagenet"])
def test_imagenet_layouts(write_images, name, layout):
    splits = {"n01": "train", "n02": "val", "n03": "test"}
    pattern = {"folders": "{1}/{0}/a.jpg", "lists": "images/{0}.jpg", "splits": "{0}/a.jpg"}[layout]
    root = write_images(f"data/{name}", *(pattern.format(*pair) for pair in splits.items()))
    for wnid, split in splits.items() if layout == "lists" else ():
        (root / f"{split}.csv").write_text(f"filename,label\n{wnid}.jpg,{wnid}\n")
    if layout == "splits":
        pd.DataFrame(splits.items(), columns=["wnid", "fewshot_split"]).to_csv(f"data/{name}_splits.csv", index=False)
    for wnid, split in splits.items():
        data = public_data(name, split, "data")
        assert data.y.tolist() == [wnid] and wnid in str(data.x[0]) and data.x[0].is_file()


def test_imagenet_is_never_downloaded():
    with pytest.raises(FewlabelError, match="terms allow no download"):
        public_data("tiered_imagenet", "train", "nowhere")


def test_the_real_splits_and_mixes(real_data):
    def classes(name, split):
        data = public_data(name, split, real_data)
        return {task: len(set(data.y[rows])) for task, rows in data.rows_by_task().items()}

    assert [classes("cifar100", split)[None] for split in ("train", "val", "test")] == [64, 16, 20]
    assert classes("mix", "train") == {"mini_imagenet": 64, "omniglot": 964, "cifar100": 64}
    assert classes("mix_excluded", "train") == {"mini_imagenet": 64}
    assert classes("mix_excluded", "test").keys() == {"omniglot", "cifar100"}
