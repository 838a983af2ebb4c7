import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import fewlabel
from fewlabel import FewlabelError
from fewlabel.data.inputs import Inputs
from fewlabel.encoders.cache import cached_vectors
from fewlabel.encoders.encoder import Encoder

TEXTS = Inputs.of(["a short one", "and one that is a good deal longer", ""])


def test_tables_with_missing_values_and_unseen_categories():
    encoder = Encoder.fit(Inputs.of(pd.DataFrame({"n": [1, 3, None], "c": ["x", "Y", "x"], "same": 5})))
    encoded = encoder(Inputs.of(pd.DataFrame({"same": [5, 6], "c": ["y", "new"], "n": [None, 4]})))
    assert encoded.tolist() == [[0, 1, 0, 1, 0], [2, 0, 0, 0, 1]]  # n, n missing, x, y, same


def test_other_inputs_are_refused():
    encoder = Encoder.fit(Inputs.of(np.eye(3)))
    with pytest.raises(FewlabelError, match="2 numbers each, where 3"):
        encoder(Inputs.of(np.eye(2)))
    with pytest.raises(FewlabelError, match=r"takes x \(vector\), but these items have text"):
        encoder(TEXTS)


def test_text_is_the_mean_of_its_token_states(tiny_encoders):
    import transformers

    tokens = transformers.AutoTokenizer.from_pretrained(tiny_encoders.text)("a short one", return_tensors="pt")
    mean = transformers.AutoModel.from_pretrained(tiny_encoders.text)(**tokens).last_hidden_state[0].mean(0)
    torch.testing.assert_close(Encoder.fit(TEXTS, tiny_encoders.text)(TEXTS)[0], 4 * mean / mean.norm())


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


def test_encoding_resumes_after_an_interruption():
    encoded = []

    def encode(rows):
        if len(encoded) == 4 and rows[0] == 4 and not resumed:
            raise KeyboardInterrupt
        encoded.extend(rows)
        return np.array(rows)[:, None]

    digests, resumed = [bytes([n]) for n in range(7)], False
    with pytest.raises(KeyboardInterrupt):
        cached_vectors("key", digests, encode, 2, cost=int)
    resumed = True
    assert cached_vectors("key", digests, encode, 2, cost=int)[:, 0].tolist() == encoded == list(range(7))


def test_without_a_network_the_message_says_how_to_get_the_model(monkeypatch, tmp_path):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(FewlabelError, match="hf download sentence-transformers/all-MiniLM-L6-v2"):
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
