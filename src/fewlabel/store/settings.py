"""What the store remembers from one command to the next, besides how to read the pool."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from fewlabel.data.inputs import Schema
from fewlabel.encoders.defaults import Names
from fewlabel.store.class_lists import ClassLists

T = TypeVar("T")


@dataclass(frozen=True)
class Setup:
    """How the items are modelled. None leaves a setting as it is remembered, and "" forgets it."""

    model: str | None = None
    encoder: str | None = None
    head: str | None = None
    policy: str | None = None
    priors: Sequence[str] = ()
    image_size: int | None = None
    separate: bool | None = None
    votes: bool | None = None  # an item's label is the consensus of its answers, and not the last of them
    guidelines: str | None = None  # their text
    target: dict[str, Any] = field(default_factory=dict)  # the recall, precision or accuracy that was promised
    classes: ClassLists = field(default_factory=dict)
    campaign: dict[str, Any] = field(default_factory=dict)  # its terms, if the pool is labelled in one
    default_encoders: Mapping[str, str] = field(default_factory=dict)  # by type of input, as when the store was made


def merged(saved: T, given: Any) -> T:
    """A Layout or Setup with the fields that were given replaced."""
    changes = {f.name: value for f in fields(given) if (value := getattr(given, f.name)) not in (None, (), [], {})}
    return replace(saved, **changes)  # type: ignore[type-var]


def encoder_names(setup: Setup, schema: Schema) -> Names | None:
    """With both images and texts, the texts keep their default too."""
    name, for_texts = encoder_name(setup, schema), setup.default_encoders.get("text")
    return (
        {"image": name, "text": for_texts} if name and for_texts and {"image", "text"} <= {*schema.values()} else name
    )


def encoder_name(setup: Setup, schema: Schema) -> str | None:
    """The one that was named, or else the project's default. With both images and texts, it is the images'."""
    defaults = [setup.default_encoders.get(type) for type in ("image", "text") if type in schema.values()]
    return setup.encoder or next(iter(defaults), None)


def with_absolute_paths(setup: Setup) -> Setup:
    """Folders must be found from any working directory."""
    return _with_paths(setup, lambda name: str(Path(name).resolve()) if Path(name).exists() else name, examples=False)


def stored_form(setup: Setup, store: Path) -> dict[str, Any]:
    """With paths from the store's folder, so that a project can be moved or copied."""
    folder = store.resolve().parent

    def relative(name: str) -> str:
        is_nearby = os.path.isabs(name) and Path(name).drive == folder.drive  # noqa: PTH117
        return f"./{Path(os.path.relpath(name, folder)).as_posix()}" if is_nearby else name

    return {"setup": vars(_with_paths(setup, relative, "image" in setup.default_encoders)), "folder": str(folder)}


def stored_setup(settings: Mapping[str, Any], store: Path) -> Setup:
    """What did not move along with the store is looked for where it was."""
    folder, setup = store.resolve().parent, Setup(**settings.get("setup", {}))

    def absolute(name: str) -> str:
        if not name.startswith("./"):
            return name
        places = [os.path.normpath(Path(start, name)) for start in (folder, settings.get("folder", folder))]
        return next(filter(os.path.exists, places), places[0])

    return _with_paths(setup, absolute, "image" in setup.default_encoders)


def _with_paths(setup: Setup, convert: Callable[[str], str], examples: bool) -> Setup:
    """A class's examples are paths in a pool of images."""
    folders = {name: convert(path) for name in ("model", "encoder", "policy") if (path := getattr(setup, name))}
    classes = {
        task: {name: list(map(convert, known)) if examples else known for name, known in listed.items()}
        for task, listed in setup.classes.items()
    }
    return replace(setup, priors=[path and convert(path) for path in setup.priors], classes=classes, **folders)  # type: ignore[arg-type]
