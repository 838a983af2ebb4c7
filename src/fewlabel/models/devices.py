"""Where tensors live."""

import torch

from fewlabel.errors import FewlabelError


def encoding_device(name: str | torch.device) -> torch.device:
    """Where pretrained encoders run.

    Args:
        name: "cpu", "cuda", "cuda:N", "mps" for Apple's GPU, or "auto" for a GPU if there is one.
    """
    if str(name) == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index or "0").isdigit():
        raise FewlabelError(f"There is no device {name!r}. Choose cpu, cuda, cuda:N, mps or auto.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise FewlabelError(
            f"torch finds no GPU {name}. Install a CUDA build of torch, or use the CPU (device=, or --device cpu)."
        )
    if kind == "mps" and not torch.backends.mps.is_available():
        raise FewlabelError("torch finds no Apple GPU (mps). Use the CPU (device=, or --device cpu).")
    return torch.device(name)


def resolve_device(name: str | torch.device) -> torch.device:
    """Where heads and learners run. They need float64, which Apple's GPU lacks, so there they stay on the CPU.

    Args:
        name: As for `encoding_device`.
    """
    device = encoding_device(name)
    return torch.device("cpu") if device.type == "mps" else device
