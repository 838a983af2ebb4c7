import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import fewlabel
from fewlabel import FewlabelError
from fewlabel.data.columns import Column, objects
from fewlabel.data.inputs import Inputs
from fewlabel.encoders import samples
from fewlabel.encoders.encoder import Encoder

TEXTS = Inputs.of(["a short one", "and one that is a good deal longer", ""])


def test_tables_with_missing_values_and_unseen_categories():
    encoder = Encoder.fit(Inputs.of(pd.DataFrame({"n": [1, 3, None], "c": ["x", "Y", "x"], "same": 5})))
    encoded = encoder(Inputs.of(pd.DataFrame({"same": [5, 6], "c": ["y", "new"], "n": [None, 4]})))
    assert encoded.tolist() == [[0, 1, 0, 1, 0], [2, 0, 0, 0, 1]]  # n, n missing, x, y, same


def test_how_numbers_were_written_is_saved():
    Path("german.csv").write_text("id;price\n1;1.400,5\n2;2,5\n")
    saved = json.dumps(asdict(Encoder.fit(fewlabel.read("german.csv", label="").inputs)))
    assert Encoder.from_json(json.loads(saved)).styles == {"price": "decimal comma"}


def test_other_inputs_are_refused():
    encoder = Encoder.fit(Inputs.of(np.eye(3)))
    with pytest.raises(FewlabelError, match="2 numbers each, where 3"):
        encoder(Inputs.of(np.eye(2)))
    with pytest.raises(FewlabelError, match=r"takes x \(vector\), but these items have text"):
        encoder(TEXTS)


def test_a_texts_outputs_are_means_of_its_token_states(tiny_encoders):
    import transformers

    tokens = transformers.AutoTokenizer.from_pretrained(tiny_encoders.text)("a short one", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(tiny_encoders.text)(**tokens, output_hidden_states=True)
    middle, last = (layer[0].mean(0).detach().numpy() for layer in states.hidden_states[1:])
    outputs = Encoder.fit(TEXTS, tiny_encoders.text).embeddings(TEXTS)
    assert list(outputs) == ["text", "text/middle"]
    np.testing.assert_allclose(outputs["text"][0], last / np.linalg.norm(last), atol=1e-6)
    np.testing.assert_allclose(outputs["text/middle"][0], middle, atol=1e-6)


def test_text_columns_are_joined_and_other_columns_left_out(tiny_encoders):
    columns = {"subject": ["hello", ""], "body": ["a b", "c d"]}
    texts = {name: Column("text", objects(values)) for name, values in columns.items()}
    table = Inputs(texts | {"age": Column("number", np.array([1.0, 2.0]))})
    encoder, joined = Encoder.fit(table, tiny_encoders.text), Inputs.of(["hello\na b", "c d"])
    assert encoder.text(table) == ["hello\na b", "c d"]
    alone = Encoder.fit(joined, tiny_encoders.text).embeddings(joined)
    np.testing.assert_array_equal(encoder.embeddings(table)["text"], alone["text"])
    assert encoder(table).shape == (2, 17)


def test_texts_are_centred_alike_whatever_the_pool(tiny_encoders):
    sample = Inputs.of(samples.TEXTS)
    ours, theirs = (Encoder.fit(pool, tiny_encoders.text) for pool in (TEXTS, sample))
    centred = ours.embeddings(TEXTS)["text"] - ours.embeddings(sample)["text"].mean(0)
    np.testing.assert_allclose(ours(TEXTS), 4 * centred / np.linalg.norm(centred, axis=1)[:, None], atol=1e-5)
    assert ours.space() == theirs.space() and torch.equal(ours(TEXTS), theirs(TEXTS))
    assert Encoder.from_json(json.loads(json.dumps(asdict(ours)))) == ours


def test_the_cache_never_serves_another_encoders_vectors(tiny_encoders):
    shutil.copytree(tiny_encoders.text, "mine")
    encoder = Encoder.fit(TEXTS, "mine")
    first = encoder(TEXTS)
    shutil.copy(f"{tiny_encoders.other_text}/model.safetensors", "mine")
    assert not torch.allclose(Encoder.fit(TEXTS, "mine")(TEXTS), first)
    with pytest.raises(FewlabelError, match="not the one that this model was made with"):
        encoder(TEXTS)
    assert torch.equal(encoder.moved_to(tiny_encoders.text)(TEXTS), first)


def test_an_image_is_cached_by_its_content(tiny_encoders, write_images):
    def encode():
        inputs = fewlabel.read("photos").inputs
        return Encoder.fit(inputs, tiny_encoders.image)(inputs)

    write_images("photos", "a.png", "b.png")
    before = encode()
    write_images("photos", "b.png", "a.png")
    assert torch.equal(encode(), before.flip(0)) and not torch.equal(*before)


def test_without_a_network_the_message_says_how_to_get_the_model(monkeypatch, tmp_path):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(FewlabelError, match="hf download intfloat/e5-small-v2"):
        Encoder.fit(TEXTS)


def test_an_encoder_for_the_wrong_input_is_refused(tiny_encoders):
    with pytest.raises(FewlabelError, match="does not take text"):
        Encoder.fit(TEXTS, tiny_encoders.image)(TEXTS)


@pytest.mark.parametrize(("name", "labels"), [("banking77.csv", 0), ("cifar100.parquet", 1)])
def test_the_default_encoders_separate_real_classes(real_data, name, labels):
    data = fewlabel.read(real_data / name, where="fewshot_split=val")
    data = data.take(np.concatenate([np.flatnonzero(data.y == c)[:15] for c in sorted(set(data.y))[labels::4]]))
    predicted = fewlabel.ActiveTask(data.take(slice(0, None, 3))).predictor().predict(data.take(slice(1, None, 3)))
    assert np.mean(predicted == data.y[1::3]) >= 0.7
