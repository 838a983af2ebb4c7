"""Where tensors live."""

import torch

from fewlabel.errors import FewlabelError


def resolve_device(name: str | torch.device) -> torch.device:
    if str(name) == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdigit():
        raise FewlabelError(f"There is no device {name!r}. Choose cpu, cuda, cuda:N or auto.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise FewlabelError(f"torch finds no GPU {name}. Install a CUDA build of torch, or use --device cpu.")
    return torch.device(name)
