"""The fast backend, on models that would otherwise be too small for it."""

import json
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fewlabel.data.inputs import Inputs
from fewlabel.encoders import conversion, embedding, graph, samples
from fewlabel.encoders.encoder import Encoder

TEXTS = Inputs.of([*samples.TEXTS[:9], "", "long " * 300])
PATCHES = {"image_size": 16, "patch_size": 8}  # read at 32 pixels, so the position embeddings are stretched


@pytest.fixture(autouse=True)
def every_size_converts(monkeypatch):
    monkeypatch.setattr(conversion, "SMALLEST_BYTES", 0)
    embedding._backend.cache_clear()


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("BertModel", {}),
        ("BertForMaskedLM", {}),
        ("XLMRobertaForMaskedLM", {"max_position_embeddings": 514}),
        ("Dinov2Model", PATCHES),
        ("ViTForImageClassification", PATCHES),
    ],
)
def test_every_output_is_close_to_that_of_torch(build, photos, architecture, options):
    build(architecture, **options)
    inputs = Inputs.of(photos) if options is PATCHES else TEXTS
    fast = Encoder.fit(inputs, "encoder")
    [(modality, source)] = fast.sources.items()
    exact = replace(fast, sources={modality: replace(source, backend="torch")})
    expected, found = exact.embeddings(inputs), fast.embeddings(inputs)
    assert source.backend == "onnx" and list(found) == list(expected) and fast.space() == exact.space()
    for name in expected:  # equal ones would have come from one cache
        assert 1e-5 < np.linalg.norm(found[name] - expected[name]) / np.linalg.norm(expected[name]) < 0.05


def test_the_class_token_is_pooled_where_the_model_says_so(build):
    build("BertModel")
    Path("encoder/1_Pooling").mkdir()
    Path("encoder/1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    Path("encoder/modules.json").write_text('[{"type": "Pooling", "path": "1_Pooling"}]')
    assert Encoder.fit(TEXTS, "encoder").sources["text"].backend == "onnx"


def test_a_vector_depends_on_neither_its_batch_nor_the_threads(build):
    build("BertModel")
    embedder, texts = Encoder.fit(TEXTS, "encoder").embedder("text"), ["abc", "xyz", "QQQ", "a longer one"]
    alone = np.vstack([embedder.encode([text])["text"] for text in texts])
    torch.set_num_threads(2)
    try:
        np.testing.assert_allclose(embedder.encode(texts)["text"], alone, atol=1e-6)
    finally:
        torch.set_num_threads(1)


def test_torch_stays_for_gpus_fine_tuning_and_other_families(build):
    build("BertModel")
    build("MPNetModel", "other")
    exact = Encoder.fit(TEXTS, "encoder", output="tokens")
    assert exact.sources["text"].backend == Encoder.fit(TEXTS, "other").sources["text"].backend == "torch"
    assert conversion.fastest(exact.embedder("text", "cuda")).backend == "torch"


def test_a_form_that_does_not_agree_is_not_used(build, monkeypatch):
    build("BertModel")
    monkeypatch.setattr(graph, "LARGEST_WEIGHT", 1)
    assert Encoder.fit(TEXTS, "encoder").sources["text"].backend == "torch"


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9] + bytes(9))])
def test_a_saved_encoder_keeps_its_numbers_when_the_graph_is_lost_or_damaged(build, harm):
    build("BertModel")
    encoder = Encoder.fit(TEXTS, "encoder")
    before, saved = encoder(TEXTS), json.dumps(asdict(encoder))
    for path in Path("cache").glob("models-*/*"):
        harm(path)
    for path in Path("cache").glob("vectors-*"):
        path.unlink()
    embedding._backend.cache_clear()
    torch.testing.assert_close(Encoder.from_json(json.loads(saved))(TEXTS), before)


def test_later_runs_import_only_what_they_need(build):
    build("BertModel")
    Encoder.fit(TEXTS, "encoder")(Inputs.of(["seen"]))
    shutil.copytree("encoder", "copy")
    script = """
import sys
from fewlabel.data.inputs import Inputs
from fewlabel.encoders import conversion, encoder
conversion.SMALLEST_BYTES = 0
for text in ("seen", "new"):
    encoder.Encoder.fit(Inputs.of([text]), "copy")(Inputs.of([text]))
    print([name for name in ("transformers", "onnx", "onnxruntime", "tokenizers") if name in sys.modules])
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["[]", "['onnxruntime', 'tokenizers']"]
