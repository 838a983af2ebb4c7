"""What a table's columns are for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fewlabel.data.columns import Schema, Styles


@dataclass(frozen=True)
class Layout:
    """How to read a table, as plain JSON. None asks for the default, and "" says that there is no such column.

    The fields are the parameters of `read`, and what reading a pool has settled for later files.
    """

    label: str | None = None
    task: str | None = None
    id: str | None = None
    inputs: Sequence[str] | Schema | None = None
    exclude: Sequence[str] = ()
    where: Sequence[str] = ()
    time: str | None = None
    group: str | None = None
    kind: str | None = None
    hashed: Schema | None = None  # the columns that ids are hashed from, once labels depend on those ids
    styles: Styles = field(default_factory=dict)  # by column, for cells such as 1.400 that could be read two ways
    encoding: str | None = None
    guess: Sequence[str] = ()  # columns of unreliable labels, which are no inputs

    @property
    def expected(self) -> list[str]:
        """The column names by which a header is recognised."""
        named = [*split_names(self.label or ""), self.task, self.id, self.time, self.group, *self.guess]
        return ["id", "label", *filter(None, [*named, *(self.inputs or ())])]


def split_names(names: Any) -> Any:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names
