"""Hugging Face text and image models as modules that give a unit vector for each item."""

import inspect
import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.errors import FewlabelError

MAX_TOKENS = 256
NO_TOKEN = -1


class Pretrained(nn.Module):
    """Token ids [N, L] or pixels [N, 3, H, W] in [0, 1] to unit vectors [N, D]."""

    def __init__(self, folder: Path, modality: str) -> None:
        super().__init__()
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            network = transformers.AutoModel.from_pretrained(folder, use_safetensors=True, dtype=torch.float32)
        except Exception as error:
            raise FewlabelError(f"Cannot load the encoder in {folder}: {error}") from error
        # A model with two towers, such as CLIP, lends the one that fits.
        self.network = getattr(network, "text_model" if modality == "text" else "vision_model", network)
        self.accepts = set(inspect.signature(self.network.forward).parameters)
        self.modality = modality
        if ("input_ids" if modality == "text" else "pixel_values") not in self.accepts:
            raise FewlabelError(f"The encoder in {folder} does not take {modality}. Choose another with --encoder.")
        settings_file = folder / "preprocessor_config.json"
        settings = json.loads(settings_file.read_bytes()) if settings_file.exists() else {}
        for name in ("image_mean", "image_std"):
            self.register_buffer(name, torch.tensor(settings.get(name, 0.5)).view(-1, 1, 1), persistent=False)
        self.requires_grad_(False).eval()

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(self._texts(x) if self.modality == "text" else self._images(x), dim=-1)

    def _texts(self, tokens: Tensor) -> Tensor:
        present = tokens != NO_TOKEN
        length = max(int(present.sum(1).max()), 1)
        tokens, present = tokens[:, :length].clamp(min=0), present[:, :length]
        states = self.network(input_ids=tokens, attention_mask=present.long()).last_hidden_state
        return (states * present[..., None]).sum(1)

    def _images(self, pixels: Tensor) -> Tensor:
        any_size = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in self.accepts else {}
        pixels = (pixels - self.get_buffer("image_mean")) / self.get_buffer("image_std")
        states = self.network(pixel_values=pixels, **any_size).last_hidden_state
        return states.mean((2, 3)) if states.ndim == 4 else states[:, 0]

    def unfreeze(self, layers: int) -> None:
        """Let the last blocks learn."""
        lists = [module for module in self.network.modules() if isinstance(module, nn.ModuleList)]
        blocks = max(lists, key=lambda blocks: sum(p.numel() for p in blocks.parameters()))
        if layers > len(blocks):
            raise FewlabelError(f"The encoder has {len(blocks)} layers, so --unfreeze {layers} is too many.")
        blocks[-layers:].requires_grad_(True)


@lru_cache(maxsize=2)
def frozen(folder: Path, fingerprint: str, modality: str) -> Pretrained:
    return Pretrained(folder, modality)


@lru_cache(maxsize=2)
def _tokenizer(folder: Path, fingerprint: str) -> Any:
    import transformers

    try:
        return transformers.AutoTokenizer.from_pretrained(folder)
    except (ValueError, OSError) as error:
        raise FewlabelError(f"The encoder in {folder} does not take text: it has no usable tokenizer.") from error


def tokenize(folder: Path, fingerprint: str, texts: Sequence[str]) -> np.ndarray:
    """[N, L] token ids, padded with NO_TOKEN. A long text is cut at MAX_TOKENS."""
    tokenizer = _tokenizer(folder, fingerprint)
    limit = min(MAX_TOKENS, tokenizer.model_max_length)
    rows = tokenizer([text[: 50 * limit] for text in texts], truncation=True, max_length=limit)["input_ids"]
    tokens = np.full((len(rows), max(map(len, rows))), NO_TOKEN, dtype=np.int32)
    for padded, row in zip(tokens, rows, strict=True):
        padded[: len(row)] = row
    return tokens
