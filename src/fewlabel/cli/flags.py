"""The flags that commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from fewlabel.data.dataset import Dataset
    from fewlabel.data.reading import Layout
    from fewlabel.labelling.project import Project
    from fewlabel.models.model import Model

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report with plots.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Device = Annotated[str, Option(help="cpu, cuda, cuda:N or auto.")]
EncoderName = Annotated[str | None, Option(metavar="NAME", help="A Hugging Face model or folder for texts or images.")]
ModelFolder = Annotated[str | None, Option(metavar="FOLDER", help="A model from `fewlabel train`.")]
PolicyFolder = Annotated[str | None, Option(metavar="FOLDER", help="A policy from `fewlabel train-policy`.")]
HeadName = Annotated[str | None, Option(help="What predicts from the labels: auto, model, or a head's name.")]


def _reading(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Reading the data")


@dataclass
class Columns:
    label: Annotated[str | None, _reading("COL", "The labels. By default a column named label.")] = None
    task: Annotated[str | None, _reading("COL", "Which task each row belongs to.")] = None
    id: Annotated[str | None, _reading("COL", "Unique ids. By default a column named id, a path, or a hash.")] = None
    inputs: Annotated[str | None, _reading("COLS", "The inputs, separated by commas. By default inferred.")] = None
    exclude: Annotated[str | None, _reading("COLS", "Columns that are not inputs.")] = None
    where: Annotated[list[str] | None, _reading("COL=VALUE", "Keep only these rows. May be repeated.")] = None
    time: Annotated[str | None, _reading("COL", "Makes a task's context precede its queries.")] = None
    group: Annotated[str | None, _reading("COL", "Keeps related items on one side of a split.")] = None
    kind: Annotated[str | None, _reading("classes|number", "What the labels are. By default inferred.")] = None

    def layout(self) -> "Layout":
        from fewlabel.data.reading import Layout, split_names

        lists = {
            "inputs": split_names(self.inputs),
            "exclude": split_names(self.exclude or ""),
            "where": self.where or [],
        }
        return Layout(**vars(self) | lists)

    def read(self, path: Path, model: "Model | None" = None) -> "Dataset":
        """With a model, the inputs and the kind default to its own."""
        from fewlabel.data.reading import read_layout

        layout = self.layout()
        if model is not None:
            layout = replace(layout, inputs=layout.inputs or model.encoder.schema, kind=layout.kind or model.kind)
        return read_layout(path, layout)[0]


@dataclass
class PoolFlags(Columns):
    store: Annotated[Path | None, Option(metavar="FILE", help="The label store. By default beside the pool.")] = None
    classes: Annotated[Path | None, Option(metavar="FILE", help="The allowed classes, with optional descriptions.")] = (
        None
    )
    model: ModelFolder = None
    encoder: EncoderName = None
    head: HeadName = None
    policy: PolicyFolder = None
    priors: Annotated[
        list[str] | None,
        Option("--from", metavar="PREDICTOR", help="Start from an earlier task's classes. May be repeated."),
    ] = None

    def open(self, pool: Path) -> "Project":
        from fewlabel.labelling.project import Project, Setup

        columns = Columns(**{field.name: getattr(self, field.name) for field in fields(Columns)})
        return Project(
            pool,
            self.store,
            columns.layout(),
            Setup(self.model, self.encoder, self.head, self.policy, self.priors or ()),
            self.classes,
        )


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of flags as one argument, which Typer has no way to do."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    spread = [p for name, p in parameters.items() if name not in groups]
    spread += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]

    @functools.wraps(command)
    def gathered(**flags: Any) -> None:
        made = {name: group(**{f.name: flags.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**flags, **made)

    gathered.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in spread])  # type: ignore[attr-defined]
    gathered.__annotations__ = {p.name: p.annotation for p in spread}
    return gathered
