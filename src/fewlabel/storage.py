"""A folder with one JSON description and one safetensors file. Nothing is pickled."""

from __future__ import annotations

import json
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath, write_atomically

if TYPE_CHECKING:
    from torch import Tensor

FORMAT = 3
DESCRIPTION = "fewlabel.json"


def tensor_bytes(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    from safetensors.torch import save

    # Cloned, because safetensors refuses tensors that share memory, as tied weights do.
    return save({name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()}, metadata)


def write_folder(folder: StrPath, description: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """The weights are named by their hash, so replacing the description switches both at once."""
    folder, content = Path(folder), tensor_bytes(tensors)
    weights = _weights_name(content)
    write_atomically(folder / weights, content)
    description = {"format": FORMAT, "weights": weights, **description}
    text = json.dumps(description | {"checksum": _checksum(description)}, indent=1)
    write_atomically(folder / DESCRIPTION, text.encode())
    for old in folder.glob("fewlabel-*.safetensors"):
        if old.name != weights:
            old.unlink()


def read_description(folder: StrPath) -> dict[str, Any]:
    path = Path(folder) / DESCRIPTION
    if not path.is_file():
        raise FewlabelError(f"There is no model in {folder}. Make one with `fewlabel train --out {folder}`.")
    try:
        description = json.loads(path.read_bytes())
        is_newer = description["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder, error) from error
    if is_newer:
        raise FewlabelError(f"The model in {folder} was saved by a newer fewlabel. Upgrade to open it.")
    if description.pop("checksum", None) != _checksum(description):
        raise damaged(folder, f"{DESCRIPTION} was changed")
    return description


def read_tensors(folder: StrPath, description: dict[str, Any]) -> dict[str, Tensor]:
    from safetensors.torch import load

    path = Path(folder) / description["weights"]
    if not path.is_file() or _weights_name(content := path.read_bytes()) != path.name:
        raise damaged(folder, "its weights are missing or changed")
    return load(content)


def damaged(folder: StrPath, cause: object) -> FewlabelError:
    return FewlabelError(f"The model in {folder} is damaged ({cause}). Restore it or train again.")


def _checksum(description: dict[str, Any]) -> str:
    return sha256(json.dumps(description).encode()).hexdigest()[:16]


def _weights_name(content: bytes) -> str:
    return f"fewlabel-{sha256(content).hexdigest()[:16]}.safetensors"
