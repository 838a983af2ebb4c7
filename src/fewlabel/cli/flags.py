"""The flags that commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import fewlabel
from fewlabel.files import require_a_page

if TYPE_CHECKING:
    from fewlabel.data.dataset import Dataset
    from fewlabel.models.model import Model

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Report = Annotated[
    Path | None,
    Option(metavar="FILE.html", help="Also write a report with plots.", callback=require_a_page),
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Device = Annotated[str, Option(help="cpu, cuda, cuda:N, mps or auto.")]
ENCODER = "A Hugging Face model or folder for texts or images."
MODEL, POLICY = "A model from `fewlabel train`.", "A policy from `fewlabel train-policy`."
HEAD = "What predicts from the labels: auto, model, or a head's name."
EncoderName = Annotated[str | None, Option(metavar="NAME", help=ENCODER)]
ModelFolder = Annotated[str | None, Option(metavar="FOLDER", help=MODEL)]
PolicyFolder = Annotated[str | None, Option(metavar="FOLDER", help=POLICY)]
HeadName = Annotated[str | None, Option(help=HEAD)]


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
    kind: Annotated[str | None, _reading("KIND", "classes, ordered, number or tags. By default inferred.")] = None
    encoding: Annotated[str | None, _reading("NAME", "A text file's encoding, such as cp1250.")] = None
    style: Annotated[
        list[str] | None, _reading("COL=STYLE", "decimal comma, decimal point, day first or month first.")
    ] = None
    store: Annotated[Path | None, _reading("FILE", "The label store. By default beside the pool.")] = None

    def keywords(self) -> dict[str, Any]:
        """Those of the flags that were given."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if styles := given.pop("style", None):
            given["styles"] = dict(style.rpartition("=")[::2] for style in styles)
        return given

    def read(self, path: Path, model: "Model | None" = None) -> "Dataset":
        """With the labels in its store. With a model, the inputs and the kind default to its own."""
        from fewlabel.store.opening import stores_labels_of

        keywords: dict[str, Any] = {"inputs": model.encoder.schema, "kind": model.kind} if model else {}
        keywords |= self.keywords()
        if stores_labels_of(path, self.store, self.label):
            return fewlabel.Project(path, **keywords).dataset()
        keywords.pop("store", None)
        return fewlabel.read(path, **keywords)


def _modelling(help: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Remembered in the store, like the columns", **more)


@dataclass
class PoolFlags(Columns):
    guess: Annotated[
        list[str] | None, _modelling("Unreliable labels to learn from. May be repeated.", metavar="COL")
    ] = None
    classes: Annotated[Path | None, _modelling("The allowed classes, with any descriptions.", metavar="FILE")] = None
    model: Annotated[str | None, _modelling(MODEL, metavar="FOLDER")] = None
    encoder: Annotated[str | None, _modelling(ENCODER, metavar="NAME")] = None
    head: Annotated[str | None, _modelling(HEAD)] = None
    policy: Annotated[str | None, _modelling(POLICY, metavar="FOLDER")] = None
    priors: Annotated[
        list[str] | None,
        _modelling("Start from an earlier task's classes. May be repeated.", "--from", metavar="PREDICTOR"),
    ] = None
    image_size: Annotated[int | None, _modelling("The side that images are resized to.", min=1)] = None
    separate: Annotated[
        bool | None, _modelling("Keep tasks from learning from each other. By default shared.", "--separate/--shared")
    ] = None
    votes: Annotated[
        bool | None, _modelling("Weigh several people's answers. By default the last wins.", "--votes/--no-votes")
    ] = None
    guidelines: Annotated[str | None, _modelling("What the people who label should read.", metavar="FILE")] = None

    def open(self, pool: Path, **options: Any) -> "fewlabel.Project":
        return fewlabel.Project(pool, **self.keywords(), **options)


def _encoding(help: str, **more: Any) -> Any:
    return Option(help=help, rich_help_panel="Encoding texts and images", **more)


@dataclass
class EncodingPoolFlags(PoolFlags):
    """For a command that waits for the encoder."""

    jobs: Annotated[int, _encoding("Processes to encode on.", min=1)] = 1
    scheduler: Annotated[str | None, _encoding("Encode on this Dask cluster.", metavar="ADDRESS")] = None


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
