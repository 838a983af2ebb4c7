"""From items to their rows of views."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch

from fewlabel.data.inputs import Column, Inputs
from fewlabel.encoders import columns
from fewlabel.encoders.encoder import Encoder
from fewlabel.features.layout import RowLayout, View, ViewType
from fewlabel.portable import as_codes, embedding_view, on_a_circle, term_numbers, terms

CYCLES = {"time of day": 1.0, "day of the week": 7.0, "time of year": 365.2425}  # in days
MOST_TERMS = 1024  # of a text


@dataclass(frozen=True)
class Part:
    """A view's values [N, width], before it has a place in the row."""

    name: str
    column: str
    type: ViewType
    values: np.ndarray
    in_vector: bool = False


@dataclass(frozen=True)
class ViewReader:
    """Gives each item its views. What is learned from the pool is left to the head, so rows of any pool compare."""

    layout: RowLayout

    @classmethod
    def fit(cls, encoder: Encoder, inputs: Inputs, device: torch.device | str = "cpu") -> "ViewReader":
        given = encoder.matched(inputs)
        room = {name: _room_for(column.values) for name, column in given.items() if column.type == "text"}
        cycles = {name: _cycles(column.values) for name, column in given.items() if column.type == "date"}
        parts = _ordered(_parts(encoder, inputs.take(np.arange(1)), room, cycles, device))
        stops = np.cumsum([part.values.shape[1] for part in parts]).tolist()
        views = (View(p.name, p.column, p.type, *span) for p, *span in zip(parts, [0, *stops], stops, strict=False))
        return cls(RowLayout(tuple(views), sum(part.values.shape[1] for part in parts if part.in_vector)))

    def __call__(self, encoder: Encoder, inputs: Inputs, device: torch.device | str = "cpu") -> torch.Tensor:
        """[N, width] float32, on the CPU."""
        room = {view.column: view.width for view in self.layout.of_type("words")}
        names = {view.name for view in self.layout.views}
        cycles = {column: [c for c in CYCLES if f"{column}: {c}" in names] for column in encoder.schema}
        values = [part.values for part in _ordered(_parts(encoder, inputs, room, cycles, device))]
        return torch.from_numpy(values[0] if len(values) == 1 else np.hstack(values, dtype=np.float32))

    def to_json(self) -> dict[str, Any]:
        return asdict(self.layout)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "ViewReader":
        return cls(RowLayout(tuple(View(**view) for view in fields["views"]), fields["vector_width"]))


def _ordered(parts: Iterator[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: not part.in_vector)


def _parts(
    encoder: Encoder, inputs: Inputs, room: dict[str, int], cycles: dict[str, list[str]], device: torch.device | str
) -> Iterator[Part]:
    given = encoder.matched(inputs)
    # Columns beside an embedding stay out of the vector, where an irrelevant one would blur the clusters.
    is_table = not encoder.sources and not any(map(_is_embedding, given.values()))
    for name, type in encoder.schema.items():
        # A bare list of texts, such as the classes' names, stands in for every column of text.
        column = given.get(name) or next(iter(given.values()))
        if type in encoder.sources:
            yield from _pretrained(encoder, name, column, device)
            if type == "text":
                yield Part(f"{name}: words", name, "words", term_numbers(column.values, room[name]))
            continue
        values = columns.features(column, encoder.descriptions[name])
        if _is_embedding(column):
            yield Part(name, name, "embedding", values, True)
        elif type == "vector":
            yield from (Part(f"{name}[{n}]", name, "number", values[:, [n]], is_table) for n in range(values.shape[1]))
        else:
            yield Part(name, name, "levels" if type == "category" else "number", values, is_table)
        if codes := encoder.descriptions[name].get("codes"):
            yield Part(f"{name}: codes", name, "levels", as_codes(column.values, codes))
        for cycle in cycles.get(name, ()):
            yield Part(f"{name}: {cycle}", name, "levels", on_a_circle(column.values, CYCLES[cycle]))


def _is_embedding(column: Column) -> bool:
    return column.type == "vector" and column.values.shape[1] >= columns.EMBEDDING_WIDTH


def _pretrained(encoder: Encoder, name: str, column: Column, device: torch.device | str) -> Iterator[Part]:
    outputs = dict(encoder.embedder(column.type, device).embed(column))
    centre = encoder.text_centre if column.type == "text" else None
    yield Part(name, name, "embedding", embedding_view(outputs.pop(column.type), centre), True)
    for output, values in sorted(outputs.items()):
        yield Part(f"{name}: {output.partition('/')[2]}", name, "layer", values)


def _cycles(days: np.ndarray) -> list[str]:
    """Those that the dates go through more than once, and do not all meet at one point."""
    known = days[~np.isnan(days)]
    return [
        name
        for name, period in CYCLES.items()
        if len(known) and np.ptp(known) > 1.5 * period and on_a_circle(known, period).std(0).max() > 0.05
    ]


def _room_for(texts: np.ndarray) -> int:
    """A width that holds the terms of nearly all texts like these."""
    counts = [len(terms(text)) for text in texts[:: len(texts) // 2000 + 1]]
    return int(np.clip(1.25 * np.quantile(counts, 0.98), 32, MOST_TERMS))
