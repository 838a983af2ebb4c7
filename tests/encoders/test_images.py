"""An image's vector is its family's own embedding."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.preprocessing import normalize

from fewlabel import FewlabelError
from fewlabel.data.columns import Column, objects
from fewlabel.data.inputs import Inputs
from fewlabel.encoders import samples
from fewlabel.encoders.conversion import agreement
from fewlabel.encoders.encoder import Encoder, network_input

PATCHES = {"image_size": 32, "patch_size": 8}
TOWERS = {"text_config": {}, "vision_config": PATCHES}
SWIN = {"image_size": 32, "patch_size": 2, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 4}
STAGES = {"hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 1, 1]}


def what_the_classifier_reads(model, pixels):
    model.classifier = torch.nn.Identity()
    return model(pixels).logits.flatten(1)


def image_features(model, pixels):
    return model.get_image_features(pixels).pooler_output


def unmasked_class_token(model, pixels):
    model.config.mask_ratio = 0.0
    return model.vit(pixels).last_hidden_state[:, 0]


FAMILIES = {
    "Dinov2Model": (PATCHES, lambda model, pixels: model(pixels).pooler_output),
    "ViTForImageClassification": (PATCHES, what_the_classifier_reads),
    "BeitForImageClassification": (PATCHES, what_the_classifier_reads),
    "IJepaForImageClassification": (PATCHES, what_the_classifier_reads),
    "SwinForImageClassification": (SWIN | {"sized": False}, what_the_classifier_reads),
    "ResNetForImageClassification": (STAGES | {"sized": False}, what_the_classifier_reads),
    "ConvNextForImageClassification": (STAGES | {"sized": False}, what_the_classifier_reads),
    "ViTMAEForPreTraining": (
        PATCHES | {"decoder_num_hidden_layers": 1, "decoder_hidden_size": 16},
        unmasked_class_token,
    ),
    "CLIPModel": (TOWERS, image_features),
    "CLIPVisionModelWithProjection": (PATCHES, lambda model, pixels: model(pixels).image_embeds),
    "SiglipModel": (TOWERS, image_features),
}


def outputs(photos, **options):
    return Encoder.fit(Inputs.of(photos), "encoder", **options).embeddings(Inputs.of(photos))


@pytest.mark.parametrize("architecture", FAMILIES)
def test_each_familys_own_embedding(build, photos, pixel_values, architecture):
    options, embed = FAMILIES[architecture]
    with torch.no_grad():
        own = embed(build(architecture, **options), pixel_values)
    found = outputs(photos)
    np.testing.assert_allclose(found["image"], normalize(own), atol=1e-5)
    assert list(found) == ["image", "image/patches1", "image/patches2", "image/patches3"]


@torch.no_grad()
def test_mean_patches_leave_out_the_class_and_register_tokens(build, photos, pixel_values):
    result = build("Dinov2WithRegistersModel", **PATCHES)(pixel_values, output_hidden_states=True)
    found = outputs(photos)
    for n, states in enumerate([*result.hidden_states[2:4], result.last_hidden_state], 1):
        np.testing.assert_allclose(found[f"image/patches{n}"], states[:, 5:].mean(1), atol=1e-4)


def test_settings_in_a_processors_file_count(build, photos):
    build("CLIPModel", **TOWERS)
    before, old = outputs(photos)["image"], Path("encoder/preprocessor_config.json")
    Path("encoder/processor_config.json").write_text(json.dumps({"image_processor": json.loads(old.read_text())}))
    old.unlink()
    np.testing.assert_array_equal(outputs(photos)["image"], before)


def test_missing_settings_are_named(build, photos, caplog):
    build("ViTModel", **PATCHES)
    Path("encoder/preprocessor_config.json").unlink()
    outputs(photos)
    assert "no preprocessor_config.json" in caplog.text


@pytest.mark.parametrize(
    ("architecture", "side", "size"), [("ViTModel", 32, 224), ("Dinov2Model", 32, 112), ("Dinov2Model", 150, 224)]
)
def test_only_dinov2_reads_small_images_at_a_small_size(build, architecture, side, size):
    build(architecture, **PATCHES)
    Path("encoder/preprocessor_config.json").write_text('{"size": {"shortest_edge": 256}, "crop_size": 224}')
    assert Encoder.fit(Inputs.of(np.zeros((2, side, side, 3), np.uint8)), "encoder").image_size == size


def test_a_size_that_the_model_cannot_read_is_named(build, photos):
    build("ViTModel", **PATCHES)
    with pytest.raises(FewlabelError, match="fails on images of 4 pixels"):
        outputs(photos, image_size=4)


def test_fine_tuning_starts_from_the_same_embedding_and_reaches_only_the_last_block(build, photos):
    build("CLIPModel", **TOWERS)
    encoder = Encoder.fit(Inputs.of(photos), "encoder", output="pixels")
    network = encoder.sources["image"].network("image")
    network.unfreeze(1)
    vectors = network(network_input(encoder(Inputs.of(photos))))
    np.testing.assert_allclose(vectors.detach(), outputs(photos)["image"], atol=1e-5)
    vectors.sum().backward()
    learning = [name for name, weight in network.named_parameters() if weight.grad is not None]
    assert learning and all(".layers.3." in name for name in learning)


def test_two_columns_of_images_lie_side_by_side(build, photos):
    build("ViTModel", **PATCHES)
    both = Inputs({"front": Column("image", objects(photos)), "back": Column("image", objects(photos[::-1]))})
    one = outputs(photos)["image"]
    np.testing.assert_allclose(outputs(both)["image"], normalize(np.hstack([one, one[::-1]])), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "size", "least"), [("facebook/dinov2-small", 112, 0.97), ("microsoft/resnet-50", 224, 0.999)]
)
@torch.no_grad()
def test_real_models(real_data, name, size, least):
    import transformers

    drawings = [np.asarray(Image.fromarray(drawing).resize((100, 100))) for drawing in samples.images()[:4]]
    encoder = Encoder.fit(Inputs.of(drawings), name)
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    resized = [Image.fromarray(drawing).resize((size, size)) for drawing in drawings]
    pixels = processor(resized, do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values
    own = transformers.AutoModel.from_pretrained(name)(pixels).pooler_output.flatten(1)
    assert agreement(normalize(own), encoder.embeddings(Inputs.of(drawings))["image"]) > least
