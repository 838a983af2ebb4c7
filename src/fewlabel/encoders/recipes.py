"""How a model's makers meant it to be used, as the settings in its folder say."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewlabel.encoders import hub
from fewlabel.errors import FewlabelError

# Attention's cost grows with the square of this.
LONGEST_WINDOW = 512
# The flags of older sentence-transformers models, in the order in which their poolings are joined.
POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
E5_NAME = re.compile(r"(?<![a-z0-9])e5-(small|base|large)(?!-instruct)", re.IGNORECASE)
E5_SMALL_WEIGHTS = "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1"


def settings(path: Path) -> Any:
    """What a JSON file holds, or {} if there is no such file.

    Args:
        path: A file in a model's folder.
    """
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise FewlabelError(f"{path} is damaged ({error}). Download the encoder again.") from error


@dataclass(frozen=True)
class TextRecipe:
    """The steps that sentence-transformers takes with this model."""

    window: int  # the most tokens in one pass
    lower_case: bool
    padded: bool  # SigLIP reads every text at full length, without a mask
    poolings: tuple[str, ...]
    pools_prompt: bool
    after_pooling: tuple[tuple[str, Path], ...]  # "Dense" or "Normalize", with its folder

    @classmethod
    def read(cls, folder: Path) -> "TextRecipe":
        """The recipe of a text model.

        Args:
            folder: The model's folder.
        """
        config, own = settings(folder / "config.json"), settings(folder / "sentence_bert_config.json")
        modules = [(m["type"].rpartition(".")[2], folder / m["path"]) for m in settings(folder / "modules.json")]
        for kind, path in modules:
            if kind not in ("Transformer", "Pooling", "Dense", "Normalize"):
                raise FewlabelError(f"The encoder in {folder} has a {kind} module, which is not supported.")
            for file in {"Pooling": ["config.json"], "Dense": ["config.json", "model.safetensors"]}.get(kind, []):
                if not (path / file).exists():
                    raise FewlabelError(f"The encoder lacks {path / file}. Download it again, as safetensors.")
        pooling: dict = next((settings(path / "config.json") for kind, path in modules if kind == "Pooling"), {})
        is_siglip = config.get("model_type", "").startswith("siglip")
        limits = [
            own.get("max_seq_length") or settings(folder / "tokenizer_config.json").get("model_max_length"),
            config.get("text_config", config).get("max_position_embeddings", 64 if is_siglip else None),
        ]
        return cls(
            window=int(min([LONGEST_WINDOW, *(limit for limit in limits if limit and limit > 0)])),
            lower_case=own.get("do_lower_case", False),
            padded=is_siglip,
            poolings=_poolings(pooling, config),
            pools_prompt=pooling.get("include_prompt", True),
            after_pooling=tuple(module for module in modules if module[0] in ("Dense", "Normalize")),
        )


def require_known_pooling(folder: Path) -> None:
    """Refuse a part of a sentence-transformers model, which would pass for a plain one and be pooled by the mean.

    Args:
        folder: A text model's folder.
    """
    if hub.has(folder, ["sentence_bert_config.json", "*_Pooling"]) and not hub.has(folder, ["modules.json"]):
        raise FewlabelError(f"{folder} lacks modules.json, which says how its tokens are pooled. Copy the whole model.")


def _poolings(pooling: dict[str, Any], config: dict[str, Any]) -> tuple[str, ...]:
    if modes := pooling.get("pooling_mode"):
        return (modes,) if isinstance(modes, str) else tuple(modes)
    if not pooling and any(name.endswith("ForCausalLM") for name in config.get("architectures") or ()):
        return ("lasttoken",)  # the only token that has seen the whole text
    return tuple(mode for flag, mode in POOLING_FLAGS.items() if pooling.get(f"pooling_mode_{flag}")) or ("mean",)


def prompt_of(name: str, folder: Path) -> str:
    """What goes before each text: the model's default prompt, or that of the e5 family, which declares none.

    Args:
        name: The model's name on the Hub, or its folder.
        folder: Its files.
    """
    declared = settings(folder / "config_sentence_transformers.json")
    if prompt := (declared.get("prompts") or {}).get(declared.get("default_prompt_name")):
        return prompt
    # A copy may be in a folder of any name, so the model card and the weights are asked too.
    card, weights = folder / "README.md", folder / "model.safetensors"
    titles = re.findall(r"^(?:#|- name:) .*", card.read_text("utf-8", "replace"), re.MULTILINE) if card.exists() else []
    is_named = any(E5_NAME.search(title) for title in [Path(name).name, *titles[:1]])
    return "query: " if is_named or (weights.exists() and hub.digest(weights) == E5_SMALL_WEIGHTS) else ""


@dataclass(frozen=True)
class ImageRecipe:
    """The pixels that this model was trained on."""

    size: int
    mean: Any  # a number, or one for each channel
    deviation: Any
    copes_with_small: bool  # DINOv2 saw small crops in training; most families lose much on them

    @classmethod
    def read(cls, folder: Path) -> "ImageRecipe":
        """The recipe of an image model.

        Args:
            folder: The model's folder.
        """
        config = settings(folder / "config.json")
        processor = settings(folder / "processor_config.json").get("image_processor")
        processor = processor or settings(folder / "preprocessor_config.json")
        crop = processor.get("crop_size") if processor.get("do_center_crop", True) else None
        size = crop or processor.get("size") or config.get("vision_config", config).get("image_size") or 224
        if isinstance(size, dict):
            size = size.get("height") or size.get("shortest_edge") or 224
        normalises = processor.get("do_normalize", True)
        return cls(
            size=size if isinstance(size, int) else size[0],
            mean=processor.get("image_mean", 0.5) if normalises else 0.0,
            deviation=processor.get("image_std", 0.5) if normalises else 1.0,
            copes_with_small=config.get("model_type", "").startswith("dinov2"),
        )


def patch_layers(depth: int) -> dict[str, int]:
    """The layers, counted from 1, whose mean patch is an output.

    Args:
        depth: How many layers or stages the model has.
    """
    return {f"image/patches{n}": max(1, depth * quarters // 4) for n, quarters in enumerate((2, 3, 4), 1)}
