"""The one way from an item's inputs to the array that a model reads."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fewlabel.data.inputs import Column, ColumnType, Inputs, objects
from fewlabel.encoders import columns, hub, pretrained
from fewlabel.encoders.cache import cached_vectors
from fewlabel.errors import FewlabelError, listing
from fewlabel.progress import track

DEFAULT_ENCODERS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
Output: TypeAlias = Literal["vectors", "pixels", "tokens"]


@dataclass(frozen=True)
class Source:
    """A pretrained model, and the fingerprint that its files had when it was chosen."""

    name: str
    fingerprint: str

    @classmethod
    def named(cls, name: str) -> "Source":
        local = Path(name).expanduser()
        return cls(str(local.resolve()) if local.is_dir() else name, hub.fingerprint(hub.model_folder(name)))

    def folder(self) -> Path:
        if hub.fingerprint(folder := hub.model_folder(self.name)) != self.fingerprint:
            raise FewlabelError(
                f"The encoder {self.name} is not the one that this model was made with. "
                "Pass the original with --encoder, or train again."
            )
        return folder


@dataclass(frozen=True)
class Encoder:
    """Gives float vectors [N, D], uint8 pixels [N, H, W, 3] or token ids [N, L]."""

    schema: dict[str, ColumnType]
    output: Output = "vectors"
    sources: dict[str, Source] = field(default_factory=dict)  # by "text" and "image"
    image_size: int | None = None
    descriptions: dict[str, Any] = field(default_factory=dict)  # of the remaining columns

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        name: str | None = None,
        *,
        output: Output = "vectors",
        pretrained: bool = True,
        image_size: int | None = None,
        standardize: bool = True,
    ) -> "Encoder":
        types = list(inputs.schema.values())
        modalities = [m for m in ("image", "text") if m in types] if pretrained else []
        if name is not None and not modalities:
            raise FewlabelError("--encoder is for texts and images, and this data or backbone takes neither.")
        if (output == "pixels" and types != ["image"]) or (output == "tokens" and set(types) != {"text"}):
            needed = "one column of images" if output == "pixels" else "texts alone"
            raise FewlabelError(f"This backbone takes {needed}; the inputs are {listing(inputs.schema)}.")
        # With both images and texts, a named encoder is the images'.
        names = {m: str(name) if name and m == modalities[0] else DEFAULT_ENCODERS[m] for m in modalities}
        images = [column for column in inputs.columns.values() if column.type == "image"]
        if images and image_size is None:
            image_size = _image_size(images[0], pretrained)
        rest = {n: c for n, c in inputs.columns.items() if c.type not in DEFAULT_ENCODERS}
        descriptions = {n: columns.describe(column, standardize) for n, column in rest.items()}
        return cls(inputs.schema, output, {m: Source.named(n) for m, n in names.items()}, image_size, descriptions)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Encoder":
        return replace(cls(**fields), sources={m: Source(**source) for m, source in fields["sources"].items()})

    def moved_to(self, name: str) -> "Encoder":
        """The same encoder, with its pretrained model found under another name or folder."""
        moved = Source.named(str(name))
        sources = {m: moved if s.fingerprint == moved.fingerprint else s for m, s in self.sources.items()}
        if moved not in sources.values():
            raise FewlabelError(f"The model was not made with the encoder {name}. Leave out --encoder.")
        return replace(self, sources=sources)

    def space(self) -> Any:
        """Equal for encoders whose vectors can be compared. Embeddings may differ in length."""
        rest = [
            len(d["mean"]) if self.schema[name] == "vector" and len(d["mean"]) >= columns.EMBEDDING_WIDTH else d
            for name, d in self.descriptions.items()
        ]
        return self.output, {m: source.fingerprint for m, source in self.sources.items()}, self.image_size, rest

    def __call__(self, inputs: Inputs, device: torch.device | str = "cpu") -> Tensor:
        """The encoded items, on the CPU. `device` is where a pretrained model runs."""
        given = self._match(inputs)
        texts = [column.values for column in given.values() if column.type == "text"]
        images = [column for column in given.values() if column.type == "image"]
        # A subject and a body are one text.
        text = Column("text", objects("\n".join(filter(None, parts)) for parts in zip(*texts, strict=True)))
        if self.output == "pixels":
            return torch.from_numpy(self._pixels(images[0].values))
        if self.output == "tokens":
            source = self.sources["text"]
            return torch.from_numpy(pretrained.tokenize(source.folder(), source.fingerprint, list(text.values)))
        embeddings = [self._embed(column, device) for column in images + ([text] if texts else [])]
        rest = [columns.features(given[name], description) for name, description in self.descriptions.items()]
        # Every feature is about 1 in size. Beside an embedding, the other columns together weigh a quarter of it.
        parts = [vectors * np.float32(vectors.shape[1] ** 0.5) for vectors in embeddings]
        if parts and rest:
            size = sum(len(description.get("mean", [0])) for description in self.descriptions.values())
            rest = [part * np.float32((parts[0].shape[1] / size / 4) ** 0.5) for part in rest]
        parts += rest
        return torch.from_numpy(parts[0] if len(parts) == 1 else np.hstack(parts))

    def _match(self, inputs: Inputs) -> dict[str, Column]:
        """The inputs under this encoder's names and in its order."""
        types = list(self.schema.values())
        given = list(inputs.columns.values())
        if all(inputs.schema.get(name) == type for name, type in self.schema.items()):
            return {name: inputs.columns[name] for name in self.schema}
        if len(given) == 1:  # a bare list or array has no names to go by
            [column] = given
            if set(types) == {column.type} and (len(types) == 1 or column.type == "text"):
                return {next(iter(self.schema)): column}
            if types == ["image"] and column.type == "text":
                return {next(iter(self.schema)): Column("image", objects(map(Path, column.values)))}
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

    def _embed(self, column: Column, device: torch.device | str) -> np.ndarray:
        source, is_text = self.sources[column.type], column.type == "text"
        folder = source.folder()

        @torch.no_grad()
        def encode(rows: list[int]) -> np.ndarray:
            items = column.values[rows]
            x = pretrained.tokenize(folder, source.fingerprint, list(items)) if is_text else self._pixels(items)
            network = pretrained.frozen(folder, source.fingerprint, column.type).to(device)
            return network(network_input(torch.from_numpy(x).to(device))).cpu().numpy()

        if is_text:
            key = f"{source.fingerprint}-text{pretrained.MAX_TOKENS}"
            return cached_vectors(key, column.digests, encode, 64, cost=lambda row: len(column.values[row]))
        key = f"{source.fingerprint}-image{self.image_size}"
        return cached_vectors(key, column.digests, encode, 16, cost=lambda row: row)


def network_input(x: Tensor) -> Tensor:
    """Pixels are kept as bytes until they are needed as floats [..., 3, H, W], channels last in memory."""
    return x.movedim(-1, -3) / 255 if x.dtype == torch.uint8 else x


def _image_size(images: Column, pretrained: bool) -> int:
    """The usual size for the network, or a smaller one where the images have no more detail."""
    from fewlabel.data.images import open_image

    sample = images.values[:: len(images.values) // 16 + 1]
    side = int(np.median([max(open_image(image, 224).size) for image in sample]))
    if pretrained:
        return 112 if side <= 112 else 224
    return min(max(side, 16), 84)
