"""Where each view lies in an item's row of features."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

# An embedding is compared by cosine, and a layer too once it is standardised. Numbers and levels make up the table.
ViewType: TypeAlias = Literal["embedding", "layer", "words", "number", "levels"]


@dataclass(frozen=True)
class View:
    name: str
    column: str  # of the user's data
    type: ViewType
    start: int
    stop: int

    @property
    def width(self) -> int:
        return self.stop - self.start

    @property
    def span(self) -> slice:
        return slice(self.start, self.stop)


@dataclass(frozen=True)
class RowLayout:
    """The views lie side by side, so that a batch of items is one tensor whatever the items are."""

    views: tuple[View, ...]
    vector_width: int  # the row's start is the one vector that strategies and plain heads read

    @classmethod
    def of_vectors(cls, width: int, is_embedding: bool) -> "RowLayout":
        if is_embedding:
            return cls((View("x", "x", "embedding", 0, width),), width)
        return cls(tuple(View(f"x[{n}]", "x", "number", n, n + 1) for n in range(width)), width)

    def of_type(self, *types: ViewType) -> list[View]:
        return [view for view in self.views if view.type in types]

    @property
    def table(self) -> list[View]:
        return self.of_type("number", "levels")
