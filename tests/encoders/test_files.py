"""A model's files: missing, mismatched, pickled, or changed on the Hub."""

import json
import shutil
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save_file

from fewlabel import FewlabelError
from fewlabel.data.inputs import Inputs
from fewlabel.encoders import hub
from fewlabel.encoders.encoder import Encoder

TEXTS = Inputs.of(["one", "another"])


class FakeHub:
    """Serves the folders in `commits` as the revisions of one model, into a cache of the real layout."""

    def __init__(self, commits):
        self.commits, self.online, self.requests = commits, True, 0

    def model_info(self, name, revision=None, timeout=None):
        files = self._folder(revision).iterdir()
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file.name) for file in files])

    def snapshot_download(self, name, revision=None, allow_patterns=("*",)):
        repository, commit = Path("hub/models--some--model").absolute(), revision or list(self.commits)[-1]
        (snapshot := repository / "snapshots" / commit).mkdir(parents=True, exist_ok=True)
        for file in self._folder(commit).iterdir():
            if any(fnmatch(file.name, pattern) for pattern in allow_patterns):
                shutil.copy(file, snapshot)
        if revision is None:
            (repository / "refs").mkdir(exist_ok=True)
            (repository / "refs/main").write_text(commit)
        return str(snapshot)

    def _folder(self, revision):
        self.requests += 1
        if not self.online:
            raise ConnectionError("no network")
        return Path(self.commits[revision or list(self.commits)[-1]])


@pytest.fixture
def fake_hub(monkeypatch, tiny_encoders):
    fake = FakeHub({"first": tiny_encoders.text})
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(Path("hub").absolute()))
    monkeypatch.setattr(huggingface_hub, "model_info", fake.model_info)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", fake.snapshot_download)
    return fake


@pytest.mark.parametrize(("modality", "missing"), [("text", "tokenizer.json"), ("image", "preprocessor_config.json")])
def test_what_another_program_did_not_download_is_fetched_or_named(fake_hub, build, photos, modality, missing):
    build("BertModel") if modality == "text" else build("ViTModel", image_size=32, patch_size=8)
    inputs = TEXTS if modality == "text" else Inputs.of(photos)
    fake_hub.commits = {"first": "encoder"}
    fake_hub.snapshot_download("some/model", allow_patterns=["config.json", "model.safetensors"])
    fake_hub.online = False
    with pytest.raises(FewlabelError, match=f"lacks {missing}, which could not be downloaded"):
        Encoder.fit(inputs, "some/model")
    fake_hub.online = True
    assert Encoder.fit(inputs, "some/model").space() == Encoder.fit(inputs, "encoder").space()


def test_a_whole_download_needs_no_network_again(fake_hub):
    first = Encoder.fit(TEXTS, "some/model")(TEXTS)
    fake_hub.requests = 0
    assert torch.equal(Encoder.fit(TEXTS, "some/model")(TEXTS), first) and fake_hub.requests == 0
    shutil.rmtree("cache")
    fake_hub.online = False
    assert torch.equal(Encoder.fit(TEXTS, "some/model")(TEXTS), first)


def test_a_pooling_is_never_guessed(fake_hub, build):
    build("BertModel")
    fake_hub.commits = {"first": "encoder"}
    snapshot = fake_hub.snapshot_download("some/model")
    fake_hub.online = False
    with pytest.raises(FewlabelError, match=f"lacks modules.json.*name its folder instead: {snapshot}"):
        Encoder.fit(TEXTS, "some/model")
    assert Encoder.fit(TEXTS, snapshot).space() == Encoder.fit(TEXTS, "encoder").space()
    Path("encoder/1_Pooling").mkdir()
    with pytest.raises(FewlabelError, match=r"lacks modules\.json"):
        Encoder.fit(TEXTS, "encoder")


@pytest.mark.parametrize("version", [1, 2])
def test_an_encoder_saved_from_a_part_of_the_files_gives_the_same_once_they_are_whole(build, version):
    build("BertModel")
    Path("encoder/preprocessor_config.json").rename("aside.json")
    texts = Inputs.of(["Capitals, and more than eight letters"])
    encoder = Encoder.fit(texts, "encoder", version=version)
    before, saved = encoder(texts), json.dumps(asdict(encoder))
    Path("aside.json").rename("encoder/preprocessor_config.json")
    Path("encoder/sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 8, "do_lower_case": True}))
    Path("encoder/modules.json").write_text("[]")
    shutil.rmtree("cache")
    moved = Encoder.from_json(json.loads(saved)).moved_to(Path("encoder").rename("whole"))
    assert torch.equal(moved(texts), before)
    assert not torch.allclose(Encoder.fit(texts, "whole")(texts), before)


def test_a_saved_encoder_gets_its_own_revision_on_a_new_machine(fake_hub, tiny_encoders):
    encoder = Encoder.fit(TEXTS, "some/model")
    before, saved = encoder(TEXTS), json.dumps(asdict(encoder))
    fake_hub.commits["second"] = tiny_encoders.other_text
    for folder in ("hub", "cache"):
        shutil.rmtree(folder)
    assert not torch.allclose(Encoder.fit(TEXTS, "some/model")(TEXTS), before)
    assert torch.equal(Encoder.from_json(json.loads(saved)).moved_to("some/model")(TEXTS), before)


def test_weights_under_other_names_are_refused(build):
    build("BertModel")
    weights = load_file("encoder/model.safetensors")
    save_file({f"wrapper.{name}": tensor.clone() for name, tensor in weights.items()}, "encoder/model.safetensors")
    with pytest.raises(FewlabelError, match=r"embeddings.* would be random"):
        Encoder.fit(TEXTS, "encoder")


def test_pickled_weights_are_named_as_the_cause(build, fake_hub):
    torch.save(build("BertModel").state_dict(), "encoder/pytorch_model.bin")
    Path("encoder/model.safetensors").unlink()
    fake_hub.commits = {"first": "encoder"}
    for name in ("encoder", "some/model"):
        with pytest.raises(FewlabelError, match=r"pickled ones \(\.bin\) are not loaded.*save it to a folder"):
            Encoder.fit(TEXTS, name)


def test_a_folder_without_its_vocabulary_is_refused(build):
    build("BertModel")
    Path("encoder/tokenizer.json").unlink()
    with pytest.raises(FewlabelError, match=r"no tokenizer\.json or vocabulary"):
        Encoder.fit(TEXTS, "encoder")


def test_large_files_are_hashed_once_until_they_change(monkeypatch):
    (weights := Path("weights")).write_bytes(bytes(2**20))
    first = hub.digest(weights)
    with monkeypatch.context() as patch:
        patch.delattr(hub, "file_digest")
        assert hub.digest(weights) == first
    weights.write_bytes(bytes(2**20 + 1))
    assert hub.digest(weights) != first
