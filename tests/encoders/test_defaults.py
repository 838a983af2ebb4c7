"""The default encoder for texts follows their language."""

import json
from pathlib import Path

import pandas as pd
import pytest

import fewlabel
from fewlabel.data.inputs import Inputs
from fewlabel.encoders import defaults, samples

GERMAN = ["Meine Karte wurde leider nicht geliefert", "Wie kann ich das Passwort für mein Konto ändern?"]
FRENCH = ["Je ne trouve pas ma commande", "Le colis est arrivé en retard"]


@pytest.mark.parametrize(
    ("texts", "is_foreign"),
    [
        (GERMAN, True),
        (FRENCH, True),
        (["Моя карта не работает уже неделю", "我的信用卡昨天丢了"], True),
        (samples.TEXTS + 4 * (GERMAN + FRENCH), True),
        (1000 * samples.TEXTS[:4] + 1000 * FRENCH, True),
        (GERMAN + 5000 * [""], True),
        (samples.TEXTS, False),
        (samples.TEXTS + FRENCH, False),
        (["steel bottle 750 ml", "USB cable black", "desk lamp", "café table oak", "SKU-1234 XL", "\ud83d"], False),
        (["", ""], False),
    ],
)
def test_a_fair_share_of_other_languages_gets_the_multilingual_encoder(texts, is_foreign, caplog):
    with caplog.at_level("INFO", "fewlabel"):
        chosen = defaults.default_encoder("text", Inputs.of(texts))
    assert chosen == (defaults.MULTILINGUAL_ENCODER if is_foreign else "intfloat/e5-small-v2")
    assert (chosen in caplog.text) == is_foreign


@pytest.fixture
def stand_ins(tiny_encoders, monkeypatch):
    monkeypatch.setitem(defaults.DEFAULT_ENCODERS, "text", tiny_encoders.text)
    monkeypatch.setitem(defaults.DEFAULT_ENCODERS, "image", tiny_encoders.image)
    monkeypatch.setattr(defaults, "MULTILINGUAL_ENCODER", tiny_encoders.other_text)
    return tiny_encoders


def text_encoder_of(predictor):
    predictor.save("saved")
    description = Path("saved/fewlabel.json").read_text()
    return "multilingual" if json.dumps(defaults.MULTILINGUAL_ENCODER) in description else "English"


def test_every_way_in_chooses_alike(stand_ins):
    texts = GERMAN + FRENCH
    assert (fewlabel.embed(texts) == fewlabel.embed(texts, encoder=stand_ins.other_text)).all()
    task = fewlabel.ActiveTask(texts)
    task.tell({0: "a", 2: "b"})
    assert text_encoder_of(task.predictor()) == "multilingual"


@pytest.mark.parametrize(
    ("first", "later", "kept"), [(GERMAN, samples.TEXTS, "multilingual"), (samples.TEXTS[:2], FRENCH, "English")]
)
def test_a_project_keeps_its_encoder_when_rows_in_another_language_arrive(stand_ins, first, later, kept):
    pool = pd.DataFrame({"text": first + later}).rename_axis("id").reset_index()
    fewlabel.Project(pool[:2], store="labels.db").record({0: "a", 1: "b"})
    assert text_encoder_of(fewlabel.Project(pool, store="labels.db").predictor()) == kept


def test_so_does_a_project_that_has_images_too(stand_ins, write_images):
    texts = samples.TEXTS[:2] + FRENCH
    photos = sorted(write_images("photos", *(f"{n}.png" for n in range(4))).iterdir())
    pool = pd.DataFrame({"id": range(4), "text": texts, "photo": map(str, photos)})
    inputs = {"text": "text", "photo": "image"}
    fewlabel.Project(pool[:2], store="labels.db", inputs=inputs).record({0: "a", 1: "b"})
    assert text_encoder_of(fewlabel.Project(pool, store="labels.db").predictor()) == "English"
