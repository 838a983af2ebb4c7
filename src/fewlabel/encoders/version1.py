"""The rules of version 1, by which a model or predictor that was saved under them keeps its numbers.

A text is the mean of its first 256 token states, with no prompt. An image is its first token, or its mean feature map.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.encoders.networks import Network, load_model, mean_patches, middle_layer, read_tokens
from fewlabel.encoders.recipes import settings
from fewlabel.errors import FewlabelError

MOST_TOKENS = 256


class Pretrained(Network):
    """A model pooled as version 1 pools every family.

    Args:
        folder: The model's folder.
        modality: "text" or "image".
    """

    def __init__(self, folder: Path, modality: str) -> None:
        model = load_model(folder, checked=False)
        super().__init__(getattr(model, "text_model" if modality == "text" else "vision_model", model), modality)
        processor = settings(folder / "preprocessor_config.json")
        for name in ("image_mean", "image_std"):
            self.register_buffer(name, torch.tensor(processor.get(name, 0.5)).view(-1, 1, 1), persistent=False)
        self.requires_grad_(False).eval()

    def outputs(self, x: Tensor) -> dict[str, Tensor]:
        if self.modality == "text":
            result, present = read_tokens(self.network, x)
            total = (result.last_hidden_state * present[..., None]).sum(1)
            return {"text": F.normalize(total, dim=-1), **middle_layer(result, present)}
        any_size = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in self.accepts else {}
        pixels = (x - self.get_buffer("image_mean")) / self.get_buffer("image_std")
        result = self.network(pixel_values=pixels, output_hidden_states=True, **any_size)
        states = result.last_hidden_state
        embedding = states.mean((2, 3)) if states.ndim == 4 else states[:, 0]
        return {"image": F.normalize(embedding, dim=-1), **mean_patches(self.network, result, x.shape[-1])}


class FirstWindow:
    """Cuts each text after its first 256 tokens.

    Args:
        folder: The model's folder.
    """

    def __init__(self, folder: Path) -> None:
        import transformers

        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        except (ValueError, OSError) as error:
            raise FewlabelError(f"The encoder in {folder} does not take text: it has no usable tokenizer.") from error

    def __call__(self, texts: Sequence[str], size: int | None = None) -> list[list[list[int]]]:
        limit = min(size or MOST_TOKENS, MOST_TOKENS, self.tokenizer.model_max_length)
        rows = self.tokenizer([text[: 50 * limit] for text in texts], truncation=True, max_length=limit)["input_ids"]
        return [[row] for row in rows]
