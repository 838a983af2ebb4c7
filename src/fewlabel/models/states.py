"""Fitted state, which is nested dataclasses of arrays, as the flat tensors that a file holds."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import torch
from torch import Tensor

State = TypeVar("State")


def flattened(state: Any, prefix: str = "") -> dict[str, Tensor]:
    """A part that is None is left out."""
    if is_dataclass(state):
        parts = {field.name: getattr(state, field.name) for field in fields(state)}
    elif isinstance(state, list | dict):
        parts = state if isinstance(state, dict) else {str(place): part for place, part in enumerate(state)}
    else:
        return {} if state is None else {prefix.removesuffix("."): torch.as_tensor(state)}
    return {name: t for key, part in parts.items() for name, t in flattened(part, f"{prefix}{key}.").items()}


def restored(cls: type[State], tensors: dict[str, Tensor]) -> State:
    return cls(**{name: _part(hint, name, tensors) for name, hint in get_type_hints(cls).items()})


def _part(hint: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    inside = {key.removeprefix(f"{name}."): tensor for key, tensor in tensors.items() if key.startswith(f"{name}.")}
    if get_origin(hint) is list:
        count = len({key.partition(".")[0] for key in inside})
        return [_part(get_args(hint)[0], str(place), inside) for place in range(count)]
    if type(None) in get_args(hint):
        return _part(get_args(hint)[0], name, tensors) if inside or name in tensors else None
    if hint is Tensor or hint is np.ndarray:
        return tensors[name] if hint is Tensor else tensors[name].numpy()
    return restored(hint, inside)
