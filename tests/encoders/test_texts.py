"""A text's vector is the one that the model's makers give."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from sklearn.preprocessing import normalize

from fewlabel import FewlabelError
from fewlabel.data.inputs import Inputs
from fewlabel.encoders import samples
from fewlabel.encoders.conversion import agreement
from fewlabel.encoders.encoder import Encoder

TEXTS = ["a Short one", "and one that is a good deal longer", "x"]


def vectors(name="encoder", texts=TEXTS):
    return Encoder.fit(Inputs.of(texts), name).embeddings(Inputs.of(texts))["text"]


def peer_vectors(name="encoder", texts=TEXTS, **options):
    return SentenceTransformer(name, device="cpu").encode(texts, normalize_embeddings=True, **options)


def save_pipeline(*steps, **options):
    SentenceTransformer(modules=[modules.Transformer("encoder"), *steps], device="cpu", **options).save(
        "pipeline", create_model_card=False
    )


def edit(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


@pytest.mark.parametrize("pooling", ["cls", "max", "weightedmean", "lasttoken", ("mean", "mean_sqrt_len_tokens")])
@pytest.mark.parametrize("include_prompt", [True, False])
def test_poolings_and_prompts(build, pooling, include_prompt):
    build("BertModel")
    prompt = {"prompts": {"topic": "topic: "}, "default_prompt_name": "topic"}
    save_pipeline(modules.Pooling(32, pooling, include_prompt), **prompt)
    np.testing.assert_allclose(vectors("pipeline"), peer_vectors("pipeline"), atol=1e-5)


def test_dense_modules_and_older_settings(build):
    build("BertModel")
    dense = [modules.Dense(64, 16), modules.Normalize(), modules.Dense(16, 8, False, torch.nn.Identity())]
    save_pipeline(modules.Pooling(32, ("cls", "mean")), *dense)
    flags = {"word_embedding_dimension": 32, "pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}
    Path("pipeline/1_Pooling/config.json").write_text(json.dumps(flags))
    Path("pipeline/sentence_bert_config.json").write_text('{"max_seq_length": 64, "do_lower_case": true}')
    np.testing.assert_allclose(vectors("pipeline"), peer_vectors("pipeline"), atol=1e-5)


@pytest.mark.parametrize(
    "architecture", ["BertForMaskedLM", "RobertaModel", "T5Model", "T5EncoderModel", "LlamaForCausalLM"]
)
def test_plain_transformers_models(build, architecture):
    build(architecture, **({"d_ff": 16, "d_kv": 8, "num_decoder_layers": 1} if "T5" in architecture else {}))
    np.testing.assert_allclose(vectors(), peer_vectors(), atol=1e-5)


@pytest.mark.parametrize("architecture", ["CLIPModel", "SiglipModel"])
def test_the_text_tower_of_a_model_with_two(build, architecture):
    import transformers

    text = {"max_position_embeddings": 40, "bos_token_id": 2, "eos_token_id": 3}
    model = build(architecture, text_config=text, vision_config={"image_size": 32, "patch_size": 8})
    padding = {"padding": "max_length", "max_length": 40} if architecture == "SiglipModel" else {"padding": True}
    tokens = transformers.AutoTokenizer.from_pretrained("encoder")(TEXTS, return_tensors="pt", **padding)
    own = model.get_text_features(tokens.input_ids).pooler_output.detach()
    np.testing.assert_allclose(vectors(), normalize(own), atol=1e-5)


def test_e5_gets_its_prefix_under_any_name(build):
    build("BertModel")
    shutil.copytree("encoder", "e5-base-v2")
    prefixed = peer_vectors(prompt="query: ")
    np.testing.assert_allclose(vectors("e5-base-v2"), prefixed, atol=1e-5)
    assert not np.allclose(vectors(), prefixed, atol=1e-3)  # the same files, and so the same fingerprint
    moved = Encoder.fit(Inputs.of(TEXTS), "e5-base-v2").moved_to("encoder")
    np.testing.assert_allclose(moved.embeddings(Inputs.of(TEXTS))["text"], prefixed, atol=1e-5)
    Path("encoder/README.md").write_text("---\nmodel-index:\n- name: e5-base-v2\n---\n")
    np.testing.assert_allclose(vectors(), prefixed, atol=1e-5)


def test_a_change_of_pooling_is_another_encoder(build):
    build("BertModel")
    save_pipeline(modules.Pooling(32, "mean"))
    encoder, before = Encoder.fit(Inputs.of(TEXTS), "pipeline"), vectors("pipeline")
    edit("pipeline/1_Pooling/config.json", pooling_mode="cls")
    assert not np.allclose(vectors("pipeline"), before, atol=1e-3)
    with pytest.raises(FewlabelError, match="not the one that this model was made with"):
        encoder(Inputs.of(TEXTS))


def test_a_long_text_is_the_mean_of_its_windows_up_to_2048_tokens(build):
    build("BertModel", max_position_embeddings=102)
    windows = peer_vectors(texts=["a " * 100, "b " * 49])  # a letter is a token, and two more frame each window
    np.testing.assert_allclose(vectors(texts=["a " * 100 + "b " * 49]), normalize([[102, 51] @ windows]), atol=1e-5)
    plain, last_read, first_unread = vectors(texts=["a " * 2048, "a " * 2047 + "b", "a " * 2048 + "b"])
    assert np.abs(plain - first_unread).max() < 1e-6 < np.abs(plain - last_read).max()


def test_any_string_can_be_encoded(build):
    build("BertModel")
    np.testing.assert_allclose(np.linalg.norm(vectors(texts=["", " ", "a\ud800", "\0"]), axis=1), 1, atol=1e-5)


def test_a_module_that_is_missing_or_unknown_is_named(build):
    build("BertModel")
    save_pipeline(modules.Pooling(32), modules.Dense(32, 8))
    Path("pipeline/2_Dense/model.safetensors").unlink()
    with pytest.raises(FewlabelError, match=r"lacks .*2_Dense.model\.safetensors"):
        vectors("pipeline")
    save_pipeline(modules.Pooling(32), modules.LayerNorm(32))
    with pytest.raises(FewlabelError, match="has a LayerNorm module"):
        vectors("pipeline")


@pytest.mark.parametrize(
    ("name", "prompt"), [("intfloat/e5-small-v2", "query: "), ("sentence-transformers/all-MiniLM-L6-v2", "")]
)
def test_real_models_on_the_fast_backend(real_data, name, prompt):
    texts = Inputs.of(samples.TEXTS)
    encoder = Encoder.fit(texts, name)
    assert encoder.sources["text"].backend == "onnx"
    assert agreement(peer_vectors(name, samples.TEXTS, prompt=prompt), encoder.embeddings(texts)["text"]) > 0.99
