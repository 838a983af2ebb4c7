import os
import string
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import settings
from PIL import Image

import fewlabel
from fewlabel.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(int(os.environ.get("OMP_NUM_THREADS", 1)))  # `make test` runs on one, and in part on two


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("FEWLABEL_DATA", "/nonexistent")).resolve()
    if not folder.is_dir():
        pytest.skip("set FEWLABEL_DATA to the folder of real data sets")
    return folder


@pytest.fixture(scope="session")
def blobs():
    """Makes well-separated classes c0, c1... with rows sorted by class."""

    def make(classes=5, each=30, width=8, spread=0.3, seed=0):
        rng = np.random.default_rng(seed)
        y = np.repeat(np.arange(classes), each)
        x = 2 * rng.normal(size=(classes, width))[y] + spread * rng.normal(size=(len(y), width))
        return fewlabel.Dataset(x, [f"c{n}" for n in y])

    return make


@pytest.fixture(scope="session")
def stripes():
    """Makes 16 x 16 images whose class is their colour and the period of their stripes."""

    def make(classes=6, each=8, seed=0):
        rng = np.random.default_rng(seed)
        y = np.repeat(np.arange(classes), each)
        pattern = (np.arange(16) // (y[:, None] + 1) % 2)[:, None, :, None] * rng.integers(60, 200, (classes, 1, 1, 3))[
            y
        ]
        return fewlabel.Dataset(
            (pattern + rng.integers(0, 50, (len(y), 16, 16, 3))).astype(np.uint8), [f"c{n}" for n in y]
        )

    return make


@pytest.fixture
def write_images():
    def write(root, *names):
        for shade, name in enumerate(names):
            (path := Path(root) / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (8, 8), (20 * shade % 256, 90, 255 - 7 * shade)).save(path)
        return Path(root)

    return write


@pytest.fixture(scope="session")
def tiny_encoders(tmp_path_factory):
    """Folders with small Hugging Face models of random weights."""
    import transformers

    root = tmp_path_factory.mktemp("encoders")
    size = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    letters = string.ascii_lowercase + string.digits
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    for seed, name in enumerate(["text", "other_text"]):
        torch.manual_seed(seed)
        config = transformers.BertConfig(vocab_size=len(vocabulary), intermediate_size=32, **size)
        transformers.BertModel(config).save_pretrained(root / name)
        transformers.BertTokenizer(vocab={t: n for n, t in enumerate(vocabulary)}).save_pretrained(root / name)
    transformers.Dinov2Model(transformers.Dinov2Config(image_size=28, **size)).save_pretrained(root / "image")
    return SimpleNamespace(**{folder.name: str(folder) for folder in root.iterdir()})


@pytest.fixture
def cli(capsys):
    """Runs a command line, checks its exit code unless that is None, and gives what it printed."""

    def run(*arguments, code=0):
        capsys.readouterr()
        words = [word for part in arguments for word in (part.split() if isinstance(part, str) else [str(part)])]
        with pytest.raises(SystemExit) as stop:
            main(words)
        printed = capsys.readouterr()
        assert code in (None, stop.value.code), printed.err
        return SimpleNamespace(out=printed.out, err=printed.err, code=stop.value.code)

    yield run
    fewlabel.progress.log.handlers.clear()
