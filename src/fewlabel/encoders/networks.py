"""Hugging Face text and image models as torch modules, each pooled in its own family's way."""

import inspect
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.encoders.recipes import ImageRecipe, TextRecipe, patch_layers, settings
from fewlabel.encoders.tokens import NO_TOKEN
from fewlabel.errors import FewlabelError, listing

# Weights that no embedding reads, and that a checkpoint may lack.
UNUSED_WEIGHTS = ("pooler.dense", "mask_token", "decoder.", "num_batches_tracked")


class Network(nn.Module):
    """Token ids [N, L] or pixels [N, 3, H, W] in [0, 1] to unit vectors [N, D].

    Args:
        network: The part of a transformers model that reads this modality.
        modality: "text" or "image".
    """

    def __init__(self, network: Any, modality: str) -> None:
        super().__init__()
        self.network: Any = network
        self.modality = modality
        self.accepts = set(inspect.signature(network.forward).parameters)
        if ("input_ids" if modality == "text" else "pixel_values") not in self.accepts:
            name = network.config.name_or_path
            raise FewlabelError(f"The encoder {name} does not take {modality}. Name another (encoder=, or --encoder).")

    def forward(self, x: Tensor) -> Tensor:
        return self.outputs(x)[self.modality]

    def outputs(self, x: Tensor) -> dict[str, Tensor]:
        """The unit embedding under the modality's name, and the mean states of inner layers.

        Args:
            x: Token ids or pixels.
        """
        raise NotImplementedError

    def unfreeze(self, layers: int) -> None:
        """Let the last blocks learn.

        Args:
            layers: How many.
        """
        lists = [module for module in self.network.modules() if isinstance(module, nn.ModuleList)]
        blocks = max(lists, key=lambda blocks: sum(p.numel() for p in blocks.parameters()))
        if layers > len(blocks):
            raise FewlabelError(f"The encoder has {len(blocks)} layers, so {layers} cannot be unfrozen.")
        blocks[-layers:].requires_grad_(True)


class TextNetwork(Network):
    """Gives what sentence-transformers gives, or the text embedding of a model with two towers.

    Args:
        folder: The model's folder.
        prompt_end: Where the text starts in a row of tokens, if there is a prompt.
    """

    def __init__(self, folder: Path, prompt_end: int = 0) -> None:
        model = load_model(folder)
        tower = model.get_encoder() if hasattr(model, "encoder") and hasattr(model, "decoder") else model
        super().__init__(getattr(tower, "text_model", tower), "text")
        self.recipe = TextRecipe.read(folder)
        self.unpooled = 0 if self.recipe.pools_prompt else prompt_end
        self.pools_itself = hasattr(model, "text_model") or model.config.model_type.endswith("_text_model")
        self.projection = getattr(model, "text_projection", nn.Identity())
        steps = (_Dense(path) if kind == "Dense" else _Normalize() for kind, path in self.recipe.after_pooling)
        self.after_pooling = nn.Sequential(*steps)
        self.requires_grad_(False).eval()

    def outputs(self, x: Tensor) -> dict[str, Tensor]:
        result, present = read_tokens(self.network, x)
        if self.pools_itself and result.get("pooler_output") is not None:
            embedding = self.projection(result.pooler_output)
        else:
            pooled = present & (torch.arange(present.shape[1], device=x.device) >= self.unpooled)
            parts = [pool_tokens(result.last_hidden_state, pooled, mode) for mode in self.recipe.poolings]
            embedding = self.after_pooling(torch.cat(parts, 1))
        return {"text": F.normalize(embedding, dim=-1), **middle_layer(result, present)}


class ImageNetwork(Network):
    """Gives the family's own embedding: its pooler and projection, its class token, or else the mean patch.

    Args:
        folder: The model's folder.
    """

    def __init__(self, folder: Path) -> None:
        model = load_model(folder)
        super().__init__(getattr(model, "vision_model", model), "image")
        recipe = ImageRecipe.read(folder)
        self.register_buffer("mean", torch.tensor(recipe.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(recipe.deviation).view(-1, 1, 1), persistent=False)
        self.projection = getattr(model, "visual_projection", nn.Identity())
        # ViT's pooler is a layer that its checkpoints do not train.
        self.pools_itself = not hasattr(getattr(self.network, "pooler", None), "dense")
        if "noise" in self.accepts:  # a masked autoencoder, which would hide most patches at random
            self.network.config.mask_ratio = 0.0
        self.requires_grad_(False).eval()

    def outputs(self, x: Tensor) -> dict[str, Tensor]:
        options: dict[str, Any] = (
            {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in self.accepts else {}
        )
        if "noise" in self.accepts:
            patches = (x.shape[-1] // self.network.config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=x.device).expand(len(x), -1)
        pixels = (x - self.get_buffer("mean")) / self.get_buffer("deviation")
        try:
            result = self.network(pixel_values=pixels, output_hidden_states=True, **options)
        except (RuntimeError, ValueError) as error:
            raise FewlabelError(f"The encoder fails on images of {x.shape[-1]} pixels: {error}") from error
        means = mean_patches(self.network, result, x.shape[-1])
        if self.pools_itself and result.get("pooler_output") is not None:
            embedding = self.projection(result.pooler_output.flatten(1))
        elif _has_class_token(self.network):
            embedding = result.last_hidden_state[:, 0]
        else:
            embedding = means["image/patches3"]
        return {"image": F.normalize(embedding, dim=-1), **means}


def load_model(folder: Path, checked: bool = True) -> Any:
    """The transformers model in a folder, in float32.

    Args:
        folder: The model's folder.
        checked: Whether to load a lone tower's projection, and to refuse a checkpoint that lacks weights.
    """
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    [architecture, *_] = settings(folder / "config.json").get("architectures") or [""]
    loader = architecture if checked and architecture.endswith("WithProjection") else "AutoModel"
    try:
        with torch.random.fork_rng([]):  # a run must draw the same numbers whether or not its vectors are cached
            model, report = getattr(transformers, loader).from_pretrained(
                folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True
            )
    except Exception as error:
        raise FewlabelError(f"Cannot load the encoder in {folder}: {error}") from error
    missing = sorted(key for key in report["missing_keys"] if not any(part in key for part in UNUSED_WEIGHTS))
    if checked and missing:
        raise FewlabelError(
            f"The weights in {folder} do not fit its config.json: {listing(missing, 3)} would be random. "
            "Save the model again with save_pretrained, or name another."
        )
    return model


def read_tokens(network: Any, tokens: Tensor) -> tuple[Any, Tensor]:
    """The network's result, and where the tokens are [N, L].

    Args:
        network: A transformers text model.
        tokens: [N, L] ids, filled up with NO_TOKEN.
    """
    present = tokens != NO_TOKEN
    length = max(int(present.sum(1).max()), 1)
    tokens, present = tokens[:, :length].clamp(min=0).long(), present[:, :length]
    return network(input_ids=tokens, attention_mask=present.long(), output_hidden_states=True), present


def pool_tokens(states: Tensor, pooled: Tensor, mode: str) -> Tensor:
    """[N, D], one of sentence-transformers' poolings.

    Args:
        states: [N, L, D].
        pooled: [N, L], which tokens count.
        mode: The pooling's name there.
    """
    weights = pooled[..., None].to(states.dtype)
    ranks = torch.arange(1, states.shape[1] + 1, device=states.device)[:, None]
    rows = torch.arange(len(states), device=states.device)
    match mode:
        case "mean":
            return (states * weights).sum(1) / weights.sum(1).clamp(min=1)
        case "mean_sqrt_len_tokens":
            return (states * weights).sum(1) / weights.sum(1).clamp(min=1).sqrt()
        case "weightedmean":
            return (states * weights * ranks).sum(1) / (weights * ranks).sum(1).clamp(min=1)
        case "max":
            return states.masked_fill(weights == 0, -1e9).amax(1)
        case "cls":
            return states[rows, weights[..., 0].argmax(1)]
        case "lasttoken":
            return states[rows, (weights * ranks)[..., 0].argmax(1)]
    raise FewlabelError(f"The encoder's pooling {mode!r} is not supported.")


def middle_layer(result: Any, present: Tensor) -> dict[str, Tensor]:
    """The mean token state halfway through the model.

    Args:
        result: A text model's output, with its hidden states.
        present: [N, L], where the tokens are.
    """
    depth = len(result.hidden_states) - 1  # the first state is the input's
    return {"text/middle": pool_tokens(result.hidden_states[max(1, depth // 2)], present, "mean")}


def mean_patches(network: Any, result: Any, size: int) -> dict[str, Tensor]:
    """The mean patch at three depths. The last is taken after the model's last norm.

    Args:
        network: A transformers image model.
        result: Its output, with its hidden states.
        size: The images' side in pixels.
    """
    states = [*result.hidden_states[:-1], result.last_hidden_state]
    patch = getattr(network.config, "patch_size", None)
    # Class and register tokens come before the patches.
    first = -((size // patch) ** 2) if isinstance(patch, int) and _has_class_token(network) else 0
    chosen = {name: states[min(layer, len(states) - 1)] for name, layer in patch_layers(len(states) - 1).items()}
    return {name: s.mean((2, 3)) if s.ndim == 4 else s[:, first:].mean(1) for name, s in chosen.items()}


def _has_class_token(network: Any) -> bool:
    embeddings = getattr(network, "embeddings", None)
    return hasattr(embeddings, "cls_token") or hasattr(embeddings, "class_embedding")


class _Normalize(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x, dim=-1)


class _Dense(nn.Module):
    """sentence-transformers' Dense module."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        config, weights = settings(folder / "config.json"), load_file(folder / "model.safetensors")
        activation = config.get("activation_function", "Tanh").rpartition(".")[2]
        if activation not in ("Identity", *nn.modules.activation.__all__) or config.get("use_residual"):
            raise FewlabelError(f"The Dense module in {folder} has a residual or an activation that is not supported.")
        self.linear = nn.Linear(config["in_features"], config["out_features"], config.get("bias", True), "meta")
        self.activation = getattr(nn, activation)()
        self.load_state_dict({name: tensor.float() for name, tensor in weights.items()}, assign=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.linear(x))
