"""The one way from an item's inputs to the array that a model reads."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from fewlabel.data.columns import BY_TYPE, Column, ColumnType, Style, image_column, objects
from fewlabel.data.inputs import Inputs
from fewlabel.encoders import columns, hub, samples
from fewlabel.encoders.conversion import fastest
from fewlabel.encoders.defaults import DEFAULT_ENCODERS, Names, default_encoder
from fewlabel.encoders.embedding import Embedder
from fewlabel.encoders.outputs import Outputs
from fewlabel.encoders.recipes import ImageRecipe
from fewlabel.encoders.source import VERSION, Source
from fewlabel.errors import FewlabelError, listing
from fewlabel.portable import unit_rows
from fewlabel.progress import track

if TYPE_CHECKING:  # a worker that encodes with ONNX Runtime need not wait for torch
    import torch
    from torch import Tensor

VERSION_1_DEFAULTS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
FINE_TUNING_TOKENS = 256
SMALL_IMAGE = 112
Output: TypeAlias = Literal["vectors", "pixels", "tokens"]


@dataclass(frozen=True)
class Encoder:
    """Gives float vectors [N, D], uint8 pixels [N, H, W, 3] or token ids [N, L]. Its fields are plain JSON."""

    schema: dict[str, ColumnType]
    output: Output = "vectors"
    sources: dict[str, Source] = field(default_factory=dict)  # by "text" and "image"
    image_size: int | None = None
    descriptions: dict[str, Any] = field(default_factory=dict)  # of the remaining columns
    version: int = VERSION
    text_centre: list[float] | None = None
    styles: dict[str, Style] = field(default_factory=dict)  # how the columns were written, to read later ones alike

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        name: Names | None = None,
        *,
        output: Output = "vectors",
        pretrained: bool = True,
        image_size: int | None = None,
        standardize: bool = True,
        device: torch.device | str = "cpu",
        version: int = VERSION,
    ) -> Encoder:
        """An encoder for items like these.

        Args:
            inputs: The items.
            name: A Hugging Face model or a folder. With both images and texts it is the images', or else a dict
                with one for each. The default for texts depends on their language.
            output: What calling the encoder gives.
            pretrained: Whether a pretrained model reads the texts and images.
            image_size: The side to which images are resized. By default, the model's own.
            standardize: Whether numbers are shifted and scaled.
            device: Where the pretrained models will run, which decides their backend.
            version: 1 gives the models and rules that stores and checkpoints of that version were made with.
        """
        types = list(inputs.schema.values())
        modalities: list[str] = [m for m in ("image", "text") if m in types] if pretrained else []
        if name is not None and not modalities:
            raise FewlabelError(
                "An encoder (encoder=, or --encoder) is for texts and images, and this data or backbone takes neither."
            )
        if (output == "pixels" and types != ["image"]) or (output == "tokens" and set(types) != {"text"}):
            needed = "one column of images" if output == "pixels" else "texts alone"
            raise FewlabelError(f"This backbone takes {needed}; the inputs are {listing(inputs.schema)}.")
        given = name if isinstance(name, dict) else {modalities[0]: str(name)} if name else {}
        names = (VERSION_1_DEFAULTS if version == 1 else {}) | given
        sources = {m: Source.named(names.get(m) or default_encoder(m, inputs), m, version) for m in modalities}
        images = [column for column in inputs.columns.values() if column.type == "image"]
        if images and image_size is None:
            image_size = _image_size(images[0], sources.get("image"))
        rest = {n: c for n, c in inputs.columns.items() if c.type not in DEFAULT_ENCODERS}
        descriptions = {n: columns.describe(column, standardize) for n, column in rest.items()}
        encoder = cls(inputs.schema, output, sources, image_size, descriptions, version, styles=inputs.styles)
        return encoder._tuned(device) if output == "vectors" and version > 1 else encoder

    def _tuned(self, device: torch.device | str) -> Encoder:
        """With each model on its fastest backend, and the centre of the texts' vectors.

        Models such as e5 put all texts in one narrow cone. The centre is that of a fixed sample and not of the pool,
        so that all encoders with the same model share one space, and can lend each other classes.
        """
        tuned = replace(self, sources={m: fastest(self.embedder(m, device)) for m in self.sources})
        if "text" not in self.sources:
            return tuned
        sample = tuned.embedder("text", device).embed(Column("text", objects(samples.TEXTS)))
        return replace(tuned, text_centre=sample["text"].mean(0).tolist())

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Encoder:
        """A saved encoder.

        Args:
            fields: What `dataclasses.asdict` gave, in this release or an earlier one.
        """
        if fields.get("version", 1) > VERSION:
            raise FewlabelError("This encoder was saved by a newer fewlabel. Upgrade fewlabel.")
        sources = {m: Source(**source) for m, source in fields["sources"].items()}
        return cls(**{"version": 1, **fields, "sources": sources})

    def moved_to(self, name: str) -> Encoder:
        """The same encoder, with its pretrained model found under another name or folder.

        Args:
            name: A Hugging Face model or a folder.
        """
        name = str(name)
        for modality, source in self.sources.items():
            if name == source.name:  # whatever the Hub has now, the saved revision is meant
                return self
            if source.is_in(folder := hub.model_folder(name, modality)):
                return replace(self, sources=self.sources | {modality: source.at(name, folder)})
        raise FewlabelError(f"The model was not made with the encoder {name}. Leave out encoder=, or --encoder.")

    def space(self) -> Any:
        """Equal for encoders whose vectors can be compared. Embeddings may differ in length."""
        rest = [
            len(d["mean"]) if self.schema[name] == "vector" and len(d["mean"]) >= columns.EMBEDDING_WIDTH else d
            for name, d in self.descriptions.items()
        ]
        models = {m: (source.fingerprint, source.prompt) for m, source in self.sources.items()}
        return self.output, models, self.image_size, rest

    def __call__(self, inputs: Inputs, device: torch.device | str = "cpu") -> Tensor:
        """The encoded items, on the CPU.

        Args:
            inputs: The items.
            device: Where a pretrained model runs, if its backend is torch.
        """
        import torch

        given = self.matched(inputs)
        images = [column for column in given.values() if column.type == "image"]
        if self.output == "pixels":
            return torch.from_numpy(self._pixels(images[0].values))
        if self.output == "tokens":
            return torch.from_numpy(self.embedder("text").first_tokens(self.text(inputs), FINE_TUNING_TOKENS))
        embeddings = [self.embedder("image", device).embed(column)["image"] for column in images]
        if "text" in self.sources:
            embeddings.append(self._centred(self._text_outputs(inputs, device)["text"]))
        rest = [columns.features(given[name], description) for name, description in self.descriptions.items()]
        # Every feature is about 1 in size. Beside an embedding, the other columns together weigh a quarter of it.
        parts = [vectors * np.float32(vectors.shape[1] ** 0.5) for vectors in embeddings]
        if parts and rest:
            size = sum(len(description.get("mean", [0])) for description in self.descriptions.values())
            rest = [part * np.float32((parts[0].shape[1] / size / 4) ** 0.5) for part in rest]
        parts += rest
        return torch.from_numpy(parts[0] if len(parts) == 1 else np.hstack(parts))

    def embeddings(self, inputs: Inputs, device: torch.device | str = "cpu") -> Outputs:
        """The pretrained models' outputs by name, each float32 [N, D], from one pass and through the cache.

        "text" and "image" are the models' own unit embeddings, not centred. "text/middle" is the mean token state of
        the middle layer. "image/patches1", "image/patches2" and "image/patches3" are the mean patch at a half, three
        quarters and all of the depth. The outputs for several columns of images lie side by side.

        Args:
            inputs: The items.
            device: Where a pretrained model runs, if its backend is torch.
        """
        outputs: Outputs = {}
        if "image" in self.sources:
            images = [column for column in self.matched(inputs).values() if column.type == "image"]
            each = [self.embedder("image", device).embed(column) for column in images]
            outputs |= {name: np.hstack([column[name] for column in each]) for name in each[0]}
            outputs["image"] /= np.float32(len(each) ** 0.5)
        if "text" in self.sources:
            outputs |= self._text_outputs(inputs, device)
        return outputs

    def embedder(self, modality: str, device: torch.device | str = "cpu") -> Embedder:
        """What runs one of the pretrained models.

        Args:
            modality: "text" or "image".
            device: Where it runs, if its backend is torch.
        """
        source, size = self.sources[modality], self.image_size if modality == "image" else None
        return Embedder(source, modality, size, str(device) if source.backend == "torch" else "cpu")

    def text(self, inputs: Inputs) -> list[str]:
        """Each item's text columns as one text, as a subject and a body are. Empty if there are none.

        Args:
            inputs: The items.
        """
        texts = [column.values for column in self.matched(inputs).values() if column.type == "text"]
        return ["\n".join(filter(None, parts)) for parts in zip(*texts, strict=True)]

    def matched(self, inputs: Inputs) -> dict[str, Column]:
        """The inputs under this encoder's names and in its order.

        Args:
            inputs: The items.
        """
        types = list(self.schema.values())
        given = list(inputs.columns.values())
        if all(inputs.schema.get(name) == type for name, type in self.schema.items()):
            return {name: inputs.columns[name] for name in self.schema}
        if len(given) == 1:  # a bare list or array has no names to go by
            [column] = given
            if set(types) == {column.type} and (len(types) == 1 or column.type == "text"):
                return {next(iter(self.schema)): column}
            if types == ["image"] and column.type == "text":
                [name] = self.schema
                return {name: image_column(objects(map(Path, column.values)), self.styles.get(name, BY_TYPE))}
            if set(types) == {"number"} and column.values.shape[1:] == (len(types),):
                return {n: Column("number", v) for n, v in zip(self.schema, column.values.T, strict=True)}
        if types == ["vector"] and set(inputs.schema.values()) == {"number"}:
            return {next(iter(self.schema)): Column("vector", np.column_stack([c.values for c in given]))}
        expected, found = (listing(f"{n} ({t})" for n, t in s.items()) for s in (self.schema, inputs.schema))
        raise FewlabelError(f"The model takes {expected}, but these items have {found}.")

    def _pixels(self, images: np.ndarray) -> np.ndarray:
        from fewlabel.data.images import square_pixels

        assert self.image_size is not None
        pixels = np.empty((len(images), self.image_size, self.image_size, 3), dtype=np.uint8)
        for row in track(range(len(images)), "Decoding images"):
            pixels[row] = square_pixels(images[row], self.image_size)
        return pixels

    def _text_outputs(self, inputs: Inputs, device: torch.device | str) -> Outputs:
        return self.embedder("text", device).embed(Column("text", objects(self.text(inputs))))

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        if self.text_centre is None:
            return vectors
        return unit_rows(vectors - np.array(self.text_centre, np.float32))


def network_input(x: Tensor) -> Tensor:
    """Pixels are kept as bytes until they are needed as floats [..., 3, H, W], channels last in memory.

    Args:
        x: What an encoder gave.
    """
    import torch

    return x.movedim(-1, -3) / 255 if x.dtype == torch.uint8 else x


def _image_size(images: Column, source: Source | None) -> int:
    """The network's own size, or a smaller one where the images have no more detail and the network copes."""
    from fewlabel.data.images import open_image

    sample = images.values[:: len(images.values) // 16 + 1]
    side = int(np.median([max(open_image(image, 224).size) for image in sample]))
    if source is None:
        return min(max(side, 16), 84)
    if source.version == 1:
        return SMALL_IMAGE if side <= SMALL_IMAGE else 224
    recipe = ImageRecipe.read(source.folder("image"))
    return min(recipe.size, SMALL_IMAGE) if recipe.copes_with_small and side <= SMALL_IMAGE else recipe.size
