"""Encoding in parts: resuming, workers and devices."""

import os
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from fewlabel import FewlabelError
from fewlabel.data.inputs import Inputs
from fewlabel.encoders import conversion, embedding, samples
from fewlabel.encoders.context import encoding
from fewlabel.encoders.encoder import Encoder
from fewlabel.models.devices import encoding_device, resolve_device
from fewlabel.sweeps.engine import Sweep

TEXTS = [f"{text} again" for text in samples.TEXTS[:7]]


@pytest.fixture
def encoder(build, monkeypatch):
    build("BertModel")
    monkeypatch.setattr(conversion, "SMALLEST_BYTES", 0)  # so that a worker need not import transformers
    embedding._backend.cache_clear()
    encoder = Encoder.fit(Inputs.of(TEXTS), "encoder")
    monkeypatch.setitem(embedding.PART_SIZE, "text", 2)
    return encoder


def embeddings(encoder, workers):
    with encoding(workers):
        return encoder.embeddings(Inputs.of(TEXTS))["text"]


def assert_right(encoder, workers):
    found = embeddings(encoder, workers)
    np.testing.assert_allclose(found, encoder.embedder("text").encode(TEXTS)["text"], atol=1e-6)


def test_an_interrupted_run_resumes_and_parts_may_come_in_any_order(encoder):
    asked = []

    def interrupted(function, parts):
        asked.append(len(parts))
        yield from map(function, parts[::-1][:2])
        if len(parts) > 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embeddings(encoder, interrupted)
    assert_right(encoder, interrupted)
    assert asked == [4, 2]


@pytest.fixture
def processes():
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor().shutdown()  # earlier workers have another test's cache
    return "--jobs 2"


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as running:
        yield f"--scheduler {running.scheduler_address}"


@pytest.mark.parametrize("workers", ["processes", "cluster"])
def test_a_command_encodes_on_workers_and_survives_the_death_of_one(encoder, cli, monkeypatch, request, workers):
    died, run = Path("died").absolute(), Sweep.run

    def first_dies(function, part):
        if not died.exists():
            died.write_text(str(os.getpid()))
            os._exit(1)
        return function(part)

    monkeypatch.setattr(Sweep, "run", lambda sweep, function, parts: run(sweep, partial(first_dies, function), parts))
    pd.DataFrame({"text": TEXTS}).to_csv("pool.csv", index=False)
    cli("select pool.csv --inputs text --encoder encoder", request.getfixturevalue(workers))
    assert died.read_text() != str(os.getpid())
    assert_right(encoder, lambda *_: pytest.fail("The vectors are not in the cache."))


def test_bad_workers_are_named_before_anything_is_stored(cli):
    Path("pool.csv").write_text("a\n1\n2\n")
    assert "No Dask scheduler answers" in cli("select pool.csv --scheduler nonsense://", code=2).err
    assert "--jobs" in cli("select pool.csv --jobs 0", code=2).err
    assert list(Path().glob("*.*")) == [Path("pool.csv")]


def test_workers_that_always_die_are_given_up(encoder):
    def workers(function, parts):
        raise BrokenExecutor

    with pytest.raises(FewlabelError, match="keep dying"):
        embeddings(encoder, workers)


@pytest.mark.parametrize(
    ("cuda", "mps", "encoder", "heads"),
    [(1, False, "cuda", "cuda"), (0, True, "mps", "cpu"), (0, False, "cpu", "cpu")],
)
def test_auto_takes_a_gpu_but_heads_stay_off_apples(monkeypatch, cuda, mps, encoder, heads):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cuda))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert (encoding_device("auto").type, resolve_device("auto").type) == (encoder, heads)
