"""The pretrained models that read texts and images when none is named."""

from collections import Counter
from functools import cache
from typing import TypeAlias

import numpy as np
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from fewlabel.data.inputs import Inputs
from fewlabel.encoders.cache import remembered
from fewlabel.progress import log

Names: TypeAlias = str | dict[str, str]  # one model, or one each for "text" and "image"
DEFAULT_ENCODERS = {"text": "intfloat/e5-small-v2", "image": "facebook/dinov2-small"}
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
# An English model loses several times more on a foreign text than a multilingual one does on an English text.
FOREIGN_SHARE = 0.1
SAMPLE_ITEMS, SAMPLE_CHARACTERS = 300, 500
# English; Nigerian Pidgin, for which informal English is often taken; numbers and codes; too short to tell.
NOT_FOREIGN = {"en", "pcm", "zxx", "und"}


def default_encoder(modality: str, inputs: Inputs) -> str:
    """The model for these items. For texts it depends on their language.

    Args:
        modality: "text" or "image".
        inputs: The items, of which a sample is read.
    """
    if modality == "image":
        return DEFAULT_ENCODERS["image"]
    languages = _languages(inputs)
    foreign = Counter(language for language in languages if language not in NOT_FOREIGN)
    if not foreign or (share := foreign.total() / len(languages)) < FOREIGN_SHARE:
        return DEFAULT_ENCODERS["text"]
    [(commonest, _)] = foreign.most_common(1)
    message = "About %.0f%% of the texts are in other languages than English (most often %r), so the encoder is %s."
    log.info(message, 100 * share, commonest, MULTILINGUAL_ENCODER)
    return MULTILINGUAL_ENCODER


def _languages(inputs: Inputs) -> list[str]:
    """The ISO 639 codes of a sample of the items that have any text."""
    columns = [column.values for column in inputs.columns.values() if column.type == "text"]
    rows = np.flatnonzero(np.any([values.astype(bool) for values in columns], axis=0))
    sample = np.random.default_rng(0).permutation(rows)[:SAMPLE_ITEMS]
    starts = (" ".join(values[row][:SAMPLE_CHARACTERS] for values in columns) for row in sample)
    texts = [text.encode(errors="replace").decode() for text in starts]
    return remembered(["languages", texts], lambda: [_identifier().classify(text)[0] for text in texts])


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True, min_confidence=0.5)
