"""The way from an item to its features, as files: the pretrained models' graphs, and each view's recipe."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fewlabel.encoders.architectures import can_write, write_model
from fewlabel.encoders.encoder import Encoder
from fewlabel.encoders.graph import Graph
from fewlabel.encoders.tokens import Windows, load_tokenizer
from fewlabel.errors import FewlabelError
from fewlabel.features.layout import RowLayout
from fewlabel.features.reader import CYCLES


class ExactGraph(Graph):
    """For a model that the predictor runs in torch, and so with its weights unrounded."""

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        return self.op("Gemm", x, weight, bias, transB=1)


def model_files(encoder: Encoder) -> tuple[dict[str, bytes], dict[str, Any]]:
    """The pretrained models' files by name, and how texts and images are prepared for them.

    Args:
        encoder: The predictor's.
    """
    files, about = dict[str, bytes](), dict[str, Any](text=None, image=None)
    for modality, source in encoder.sources.items():
        folder = source.folder(modality)
        if source.version == 1 or not can_write(folder, modality):
            cause = "as fewlabel's first release ran it" if source.version == 1 else "which is of another family"
            raise FewlabelError(
                f"ONNX export takes BERT, RoBERTa, ViT and DINOv2 encoders, and not {source.name}, {cause}. "
                "Choose another (encoder=, or --encoder), or use `fewlabel serve`."
            )
        graph = Graph() if source.backend == "onnx" else ExactGraph()
        for name, value in write_model(graph, folder, encoder.image_size if modality == "image" else None).items():
            graph.output(name, value)
        files[f"{modality}.onnx"] = graph.serialized()
        if modality == "text":
            windows = Windows(load_tokenizer(folder), folder, source.prompt)
            files["tokenizer.json"], about["text"] = windows.tokenizer.to_str().encode(), _how_to_cut(windows)
        else:
            styles = (encoder.styles.get(name) for name, type in encoder.schema.items() if type == "image")
            levels = next((style for style in styles if isinstance(style, list)), None)
            about["image"] = {"size": encoder.image_size, "levels": levels}
    return files, about


def _how_to_cut(windows: Windows) -> dict[str, Any]:
    own = {name: getattr(windows, name) for name in ("prompt", "prompt_length", "opening", "closing")}
    return own | {"window": windows.recipe.window, "lower_case": windows.recipe.lower_case}


def view_recipes(encoder: Encoder, layout: RowLayout) -> Iterator[dict[str, Any]]:
    """How each part of the features is made from its column, in their order.

    Args:
        encoder: The predictor's.
        layout: Where the views lie.
    """
    described = set[str]()
    for view in layout.views:
        type, part = encoder.schema[view.column], view.name.removeprefix(f"{view.column}: ")
        recipe = {"column": view.column, "type": type}
        if view.type == "words":
            yield recipe | {"words": view.width}
        elif view.type == "layer":
            yield recipe | {"layer": f"{type}/{part}"}
        elif type in encoder.sources:
            yield recipe | {"centre": encoder.text_centre if type == "text" else None}
        elif view.type == "levels" and type != "category":
            yield recipe | (
                {"period": CYCLES[part]} if type == "date" else {"codes": encoder.descriptions[view.column]["codes"]}
            )
        elif view.column not in described:  # a short vector is a view for each of its numbers
            described.add(view.column)
            yield recipe | {name: value for name, value in encoder.descriptions[view.column].items() if name != "codes"}
