"""An encoder that version 1 saved gives what it gave."""

import json
from hashlib import sha256
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from fewlabel import FewlabelError
from fewlabel.data.inputs import Inputs
from fewlabel.encoders import conversion
from fewlabel.encoders.encoder import Encoder


def saved_by_version_1(modality, image_size=None):
    names = ["config.json", "model.safetensors", "preprocessor_config.json", "tokenizer.json", "tokenizer_config.json"]
    fingerprint = sha256(b"".join(sha256(Path("encoder", n).read_bytes()).digest() for n in names)).hexdigest()[:20]
    sources = {modality: {"name": str(Path("encoder").resolve()), "fingerprint": fingerprint}}
    fields = {"schema": {modality: modality}, "output": "vectors", "sources": sources, "image_size": image_size}
    return Encoder.from_json(fields | {"descriptions": {}})


@torch.no_grad()
def test_a_text_is_the_mean_of_its_first_256_tokens_whatever_the_model_declares(build, monkeypatch):
    import transformers

    monkeypatch.setattr(conversion, "SMALLEST_BYTES", 0)
    model, text = build("BertModel"), "a b c " * 60 + "d " * 200
    prompt = {"prompts": {"topic": "topic: "}, "default_prompt_name": "topic"}
    Path("encoder/config_sentence_transformers.json").write_text(json.dumps(prompt))
    tokens = transformers.AutoTokenizer.from_pretrained("encoder")([text], truncation=True, max_length=256)
    expected = 32**0.5 * F.normalize(model(torch.tensor(tokens.input_ids)).last_hidden_state.mean(1))
    encoder, inputs = saved_by_version_1("text"), Inputs.of([text])
    torch.testing.assert_close(encoder(inputs), expected)
    assert encoder == Encoder.fit(inputs, "encoder", version=1) == encoder.moved_to("encoder")
    assert encoder.space() != Encoder.fit(inputs, "encoder").space()


@torch.no_grad()
def test_an_image_is_its_first_token_whatever_the_family(build, photos, pixel_values):
    model = build("SiglipModel", text_config={}, vision_config={"image_size": 32, "patch_size": 8})
    expected = 32**0.5 * F.normalize(model.vision_model(pixel_values).last_hidden_state[:, 0])
    torch.testing.assert_close(saved_by_version_1("image", 32)(Inputs.of(photos)), expected, atol=1e-4, rtol=0)
    assert Encoder.fit(Inputs.of(photos), "encoder", version=1) == saved_by_version_1("image", 112)


def test_the_repr_that_checkpoints_hash_is_unchanged():
    fields = {"schema": {}, "sources": {"text": {"name": "some/model", "fingerprint": "0a"}}}
    assert repr(Encoder.from_json(fields).sources) == "{'text': Source(name='some/model', fingerprint='0a')}"


def test_an_encoder_from_a_later_release_is_refused():
    with pytest.raises(FewlabelError, match="newer fewlabel"):
        Encoder.from_json({"version": 3})
