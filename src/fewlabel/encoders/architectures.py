"""BERT and the vision transformer as ONNX graphs, written from a checkpoint's weights.

Each gives the outputs that its torch network gives. Within a graph, states are [items x tokens, width].
"""

from pathlib import Path

import numpy as np
import torch
from onnx import TensorProto
from safetensors.torch import load_file
from torch.nn import functional as F

from fewlabel.encoders.graph import RUNTIME_OPS, Graph
from fewlabel.encoders.recipes import ImageRecipe, TextRecipe, patch_layers, settings

TEXT_FAMILIES = ("bert", "roberta", "xlm-roberta")
# With their checkpoints' names for a block's two norms and two dense layers.
IMAGE_FAMILIES = {
    "dinov2": ("norm1", "norm2", "mlp.fc1", "mlp.fc2"),
    "vit": ("layernorm_before", "layernorm_after", "intermediate.dense", "output.dense"),
}


def can_write(folder: Path, modality: str) -> bool:
    """Whether the model is one of those that `write_model` knows.

    Args:
        folder: The model's folder.
        modality: "text" or "image".
    """
    config = settings(folder / "config.json")
    if config.get("hidden_act", "gelu") != "gelu" or config.get("use_swiglu_ffn") or not config.get("qkv_bias", True):
        return False
    if modality == "image":
        return config.get("model_type") in IMAGE_FAMILIES
    recipe = TextRecipe.read(folder)
    is_plain = recipe.pools_prompt and all(kind == "Normalize" for kind, _ in recipe.after_pooling)
    return config.get("model_type") in TEXT_FAMILIES and recipe.poolings in (("mean",), ("cls",)) and is_plain


def write_model(graph: Graph, folder: Path, image_size: int | None = None) -> dict[str, str]:
    """Add a model to a graph, and give its outputs' values by name, for the caller to declare or to build on.

    The input is "tokens", int32 [N, L] with no padding, or "pixels", uint8 [N, size, size, 3].

    Args:
        graph: Where the steps are written.
        folder: The model's folder.
        image_size: The images' side in pixels, or None for a text model.
    """
    if image_size is None:
        return _Bert(graph, folder).outputs(TextRecipe.read(folder))
    return _VisionTransformer(graph, folder).outputs(ImageRecipe.read(folder), image_size)


class _Transformer:
    """The steps that the families share."""

    def __init__(self, graph: Graph, folder: Path) -> None:
        self.graph, self.config = graph, settings(folder / "config.json")
        self.width, self.depth = self.config["hidden_size"], self.config["num_hidden_layers"]
        prefix = self.config["model_type"].removeprefix("xlm-") + "."  # in checkpoints that have a head too
        self.weights = {
            name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): tensor.float().numpy()
            for file in folder.glob("model*.safetensors")
            for name, tensor in load_file(file).items()
        }
        self.shape = ""  # [items, tokens, width], once the input is known

    def _norm(self, x: str, name: str) -> str:
        weight, bias = self._layer(name)
        return self.graph.op("LayerNormalization", x, weight, bias, epsilon=self.config.get("layer_norm_eps", 1e-12))

    def _linear(self, x: str, name: str) -> str:
        return self.graph.linear(x, *self._layer(name))

    def _layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _attend(self, x: str, name: str) -> str:
        parts = [self._by_item(self._linear(x, f"{name}.{part}")) for part in ("query", "key", "value")]
        heads = self.config["num_attention_heads"]
        return self._flat(self.graph.op("MultiHeadAttention", *parts, num_heads=heads, domain=RUNTIME_OPS))

    def _gelu(self, x: str) -> str:
        return self.graph.op("Gelu", x, domain=RUNTIME_OPS)

    def _start(self, embedded: str) -> str:
        self.shape = self.graph.op("Shape", embedded)
        return self._flat(embedded)

    def _flat(self, x: str) -> str:
        return self.graph.op("Reshape", x, [-1, self.width])

    def _by_item(self, x: str) -> str:
        return self.graph.op("Reshape", x, self.shape)

    def _mean(self, x: str, first: int = 0, end: int = 2**31) -> str:
        tokens = self.graph.op("Slice", self._by_item(x), [first], [end], [1])
        return self.graph.op("ReduceMean", tokens, axes=[1], keepdims=0)

    def _unit(self, x: str) -> str:
        return self.graph.op("LpNormalization", x, axis=1, p=2)


class _Bert(_Transformer):
    def outputs(self, recipe: TextRecipe) -> dict[str, str]:
        states = [self._embed(self.graph.input("tokens", np.int32, ["items", "length"]))]
        for layer in range(self.depth):
            states.append(self._block(states[-1], f"encoder.layer.{layer}"))
        pooled = self._mean(states[-1], end=1) if recipe.poolings == ("cls",) else self._mean(states[-1])
        return {"text": self._unit(pooled), "text/middle": self._mean(states[max(1, self.depth // 2)])}

    def _embed(self, tokens: str) -> str:
        op = self.graph.op
        tables = ("word", "position", "token_type")
        words, places, types = (self.weights[f"embeddings.{table}_embeddings.weight"] for table in tables)
        if self.config["model_type"] != "bert":  # RoBERTa counts places from after its padding token
            places = places[self.config["pad_token_id"] + 1 :]
        # The vocabulary is most of a small model's file, and half precision halves it.
        by_word = op("Cast", op("Gather", words.astype(np.float16), tokens), to=TensorProto.FLOAT)
        by_place = op("Slice", places + types[0], [0], op("Shape", tokens, start=1))
        return self._norm(self._start(op("Add", by_word, by_place)), "embeddings.LayerNorm")

    def _block(self, x: str, name: str) -> str:
        attended = self._linear(self._attend(x, f"{name}.attention.self"), f"{name}.attention.output.dense")
        x = self._norm(self.graph.op("Add", x, attended), f"{name}.attention.output.LayerNorm")
        change = self._linear(self._gelu(self._linear(x, f"{name}.intermediate.dense")), f"{name}.output.dense")
        return self._norm(self.graph.op("Add", x, change), f"{name}.output.LayerNorm")


class _VisionTransformer(_Transformer):
    def outputs(self, recipe: ImageRecipe, size: int) -> dict[str, str]:
        states = [self._embed(self.graph.input("pixels", np.uint8, ["items", size, size, 3]), recipe, size)]
        for layer in range(self.depth):
            states.append(self._block(states[-1], f"encoder.layer.{layer}"))
        states[-1] = self._norm(states[-1], "layernorm")
        patches = {name: self._mean(states[layer], first=1) for name, layer in patch_layers(self.depth).items()}
        return {"image": self._unit(self._mean(states[-1], end=1)), **patches}

    def _embed(self, pixels: str, recipe: ImageRecipe, size: int) -> str:
        op, patch = self.graph.op, self.config["patch_size"]
        x = op("Div", op("Cast", pixels, to=TensorProto.FLOAT), 255.0)
        x = op("Div", op("Sub", x, np.float32(recipe.mean)), np.float32(recipe.deviation))
        x = op("Transpose", x, perm=[0, 3, 1, 2])
        x = op("Conv", x, *self._layer("embeddings.patch_embeddings.projection"), strides=[patch, patch])
        x = op("Transpose", op("Reshape", x, [0, self.width, -1]), perm=[0, 2, 1])
        x = op("Pad", x, [0, 1, 0, 0, 0, 0])  # room for the class token, which is added with the places
        return self._start(op("Add", x, self._places(size // patch)))

    def _places(self, side: int) -> np.ndarray:
        """The class token, and the patches' position embeddings stretched to a grid of this side."""
        [places] = self.weights["embeddings.position_embeddings"]
        trained_side = round((len(places) - 1) ** 0.5)
        grid = torch.from_numpy(places[1:].T.reshape(1, -1, trained_side, trained_side))
        stretched = F.interpolate(grid, (side, side), mode="bicubic")[0].flatten(1).T.numpy()
        return np.vstack([places[:1] + self.weights["embeddings.cls_token"][0], stretched])

    def _block(self, x: str, name: str) -> str:
        first_norm, second_norm, up, down = (f"{name}.{part}" for part in IMAGE_FAMILIES[self.config["model_type"]])
        attended = self._attend(self._norm(x, first_norm), f"{name}.attention.attention")
        x = self._add(x, attended, f"{name}.attention.output.dense", f"{name}.layer_scale1")
        return self._add(x, self._gelu(self._linear(self._norm(x, second_norm), up)), down, f"{name}.layer_scale2")

    def _add(self, x: str, change: str, layer: str, layer_scale: str) -> str:
        (weight, bias), scale = self._layer(layer), self.weights.get(f"{layer_scale}.lambda1", np.ones(1))
        return self.graph.op("Add", x, self.graph.linear(change, weight * scale[:, None], bias * scale))
