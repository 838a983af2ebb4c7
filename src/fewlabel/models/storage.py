"""A folder with one JSON description and one safetensors file. Nothing is pickled."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from torch import Tensor

from fewlabel.errors import FewlabelError
from fewlabel.files import StrPath, write_atomically

FORMAT = 1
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
    text = json.dumps({"format": FORMAT, "weights": weights, **description}, indent=1)
    write_atomically(folder / DESCRIPTION, text.encode())
    for old in folder.glob("fewlabel-*.safetensors"):
        if old.name != weights:
            old.unlink()


def read_folder(folder: StrPath) -> tuple[dict[str, Any], dict[str, Tensor]]:
    from safetensors.torch import load

    folder = Path(folder)
    if not (folder / DESCRIPTION).is_file():
        raise FewlabelError(f"There is no model in {folder}. Make one with `fewlabel train --out {folder}`.")
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        is_newer = description["format"] > FORMAT
        content = b"" if is_newer else (folder / description["weights"]).read_bytes()
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise FewlabelError(
            f"The model in {folder} is damaged ({error}). Restore it or train again."
        ) from error
    if is_newer:
        raise FewlabelError(f"The model in {folder} was saved by a newer fewlabel. Upgrade to open it.")
    if _weights_name(content) != description["weights"]:
        raise FewlabelError(f"The weights in {folder} are damaged. Restore them or train again.")
    return description, load(content)


def _weights_name(content: bytes) -> str:
    return f"fewlabel-{sha256(content).hexdigest()[:16]}.safetensors"
