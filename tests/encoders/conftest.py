import json
import string
from pathlib import Path

import numpy as np
import pytest
import torch

SIZE = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 64}
LETTERS = string.ascii_letters + ":"
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *(f"##{c}" for c in LETTERS)]


@pytest.fixture
def build():
    """Saves a small transformers model of random weights in "encoder", with a tokenizer of letters, and gives it."""
    import transformers

    def make(architecture, folder="encoder", sized=True, **options):
        torch.manual_seed(0)
        family = getattr(transformers, architecture)
        words = {"vocab_size": len(VOCABULARY), "pad_token_id": 0}
        if "text_config" in options:
            text, vision = SIZE | words | options["text_config"], SIZE | options["vision_config"]
            options |= {"text_config": text, "vision_config": vision}
        elif sized:
            options = SIZE | words | options
        model = family(family.config_class(**options)).eval()
        with torch.no_grad():  # norms and biases start at 1 and 0, where skipping them would not show
            for parameter in model.parameters():
                parameter += 0.1 * torch.randn_like(parameter)
        model.save_pretrained(folder)
        vocabulary = {token: n for n, token in enumerate(VOCABULARY)}
        transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
        processor = {"size": {"height": 32, "width": 32}, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
        Path(folder, "preprocessor_config.json").write_text(json.dumps(processor))
        return model

    return make


@pytest.fixture
def photos():
    return np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8)


@pytest.fixture
def pixel_values(photos):
    """The photos as the models of `build` take them."""
    return torch.tensor((photos / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.4]).float().permute(0, 3, 1, 2)
