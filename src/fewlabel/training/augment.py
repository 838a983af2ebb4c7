"""Random changes to a step's images. Each takes uint8 pixels [B, N, H, W, 3] and class numbers [B, N]."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


def shift(x: Tensor, y: Tensor, rng: np.random.Generator) -> Tensor:
    """Move each image by up to a tenth of its side, repeating the edge."""
    images, side = x.flatten(0, 1), x.shape[2]
    offsets = rng.integers(-(side // 10), side // 10 + 1, (2, len(images), 1))
    rows, columns = torch.from_numpy((np.arange(side) + offsets).clip(0, side - 1)).to(x.device)
    each = torch.arange(len(images), device=x.device)[:, None, None]
    return images[each, rows[:, :, None], columns[:, None, :]].view_as(x)


def flip(x: Tensor, y: Tensor, rng: np.random.Generator) -> Tensor:
    """Mirror half of the images, left to right."""
    mirrored = torch.from_numpy(rng.random(y.shape) < 0.5).to(x.device)
    return torch.where(mirrored[..., None, None, None], x.flip(3), x)


def turn(x: Tensor, y: Tensor, rng: np.random.Generator) -> Tensor:
    """Give each class of an episode its own quarter turn, which makes four classes of one character."""
    turns = torch.from_numpy(rng.integers(0, 4, (len(y), int(y.max()) + 1))).to(x.device).gather(1, y)
    x = x.clone()
    for quarters in (1, 2, 3):
        x[turns == quarters] = x[turns == quarters].rot90(quarters, (1, 2))
    return x


AUGMENTATIONS: dict[str, Callable[[Tensor, Tensor, np.random.Generator], Tensor]] = {
    "shift": shift,
    "flip": flip,
    "turn": turn,
}
