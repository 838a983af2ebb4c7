"""Fitted state, which is nested dataclasses of arrays, as the flat tensors that a file holds."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import torch
from torch import Tensor

from fewlabel.features.layout import RowLayout

State = TypeVar("State")


def flattened(state: Any, prefix: str = "") -> dict[str, Tensor]:
    """A part that is None is left out, and so is a layout, which the pipeline has."""
    if state is None or isinstance(state, RowLayout):
        return {}
    if is_dataclass(state):
        parts = {field.name: getattr(state, field.name) for field in fields(state)}
    elif isinstance(state, list | dict):
        parts = state if isinstance(state, dict) else {str(place): part for place, part in enumerate(state)}
    else:
        return {prefix.removesuffix("."): state if isinstance(state, Tensor) else torch.from_numpy(np.array(state))}
    return {name: t for key, part in parts.items() for name, t in flattened(part, f"{prefix}{key}.").items()}


def restored(cls: type[State], tensors: dict[str, Tensor], layout: RowLayout | None = None, **given: Any) -> State:
    """`given` has the fields whose types their annotations do not tell."""
    hints = get_type_hints(cls)
    # A number that a file lacks came after its format, and its default is what held until then.
    later = {field.name for field in fields(cls) if type(field.default) is int and field.name not in tensors}  # type: ignore[arg-type]
    names = (field.name for field in fields(cls) if field.name not in {*given, *later})  # type: ignore[arg-type]
    return cls(**{name: _part(hints[name], name, tensors, layout) for name in names}, **given)


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _part(hint: Any, name: str, tensors: dict[str, Tensor], layout: RowLayout | None) -> Any:
    inside = under(f"{name}.", tensors)
    if hint is RowLayout:
        return layout
    if get_origin(hint) is list:
        count = len({key.partition(".")[0] for key in inside})
        return [_part(get_args(hint)[0], str(place), inside, layout) for place in range(count)]
    if type(None) in get_args(hint):
        return _part(get_args(hint)[0], name, tensors, layout) if inside or name in tensors else None
    if is_dataclass(hint):
        return restored(hint, inside, layout)  # type: ignore[arg-type]
    return tensors[name] if hint is Tensor else tensors[name].numpy() if hint is np.ndarray else tensors[name].item()
