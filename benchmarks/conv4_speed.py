"""Conv4 steps on CIFAR-100 beside loops written with easyfsl and higher, on the same episodes. One thread.

The peers get their images decoded, as float tensors in memory, and the usual Conv4 with batch norm.
"""

import sys
from functools import partial
from unittest.mock import MagicMock

import higher
import numpy as np
import torch
from shared import data_file, step_seconds
from torch import nn

import fewlabel
from fewlabel.data.images import square_pixels

# easyfsl imports torchvision for its ResNets, which are not used here.
sys.modules.update(dict.fromkeys(["torchvision", "torchvision.models", "torchvision.models.resnet"], MagicMock()))
from easyfsl.methods import PrototypicalNetworks  # noqa: E402

TASKS, WAYS, SHOTS, INNER_RATE = 4, 5, 5, 0.01


def episodes():
    """Pixels [TASKS, 2, WAYS * SHOTS, 32, 32, 3] for the context and the queries, and the labels of each."""
    data = fewlabel.read(data_file("cifar100.parquet"), where=["fewshot_split=train", "split=test"])
    rows = np.array([np.flatnonzero(data.y == name)[: 2 * SHOTS] for name in sorted(set(data.y))[: TASKS * WAYS]])
    rows = rows.reshape(TASKS, WAYS, 2, SHOTS).swapaxes(1, 2).reshape(TASKS, 2, -1)
    pixels = np.array([square_pixels(image, 32) for image in data.x[rows.ravel()]])
    return pixels.reshape(*rows.shape, 32, 32, 3), np.repeat(np.arange(WAYS), SHOTS)


def with_fewlabel(learner, pixels, labels, steps):
    tasks = np.repeat(np.arange(TASKS), 2 * len(labels))
    data = fewlabel.Dataset(pixels.reshape(-1, 32, 32, 3), np.tile(labels, 2 * TASKS), tasks, kind="classes")
    options = {"tasks_per_step": TASKS, "fixed_split": True, "inner_lr": INNER_RATE, "augment": [], "validation": 0}
    fewlabel.train(data, learner, backbone="conv4", steps=steps, **options)


def conv4(*last):
    blocks = ([nn.Conv2d(n, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)] for n in (3, 64, 64, 64))
    return nn.Sequential(*(layer for block in blocks for layer in block), nn.Flatten(), *last)


def peer_loop(net, loss_of, pixels, labels, steps):
    images, labels = (torch.from_numpy(pixels).movedim(-1, -3) / 255).contiguous(), torch.from_numpy(labels)
    optimizer = torch.optim.Adam(net.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        for context, queries in images:
            (loss_of(context, queries, labels) / TASKS).backward()
        optimizer.step()


def with_easyfsl(*arguments):
    net = PrototypicalNetworks(conv4())

    def loss_of(context, queries, labels):
        net.process_support_set(context, labels)
        return nn.functional.cross_entropy(net(queries), labels)

    peer_loop(net, loss_of, *arguments)


def with_higher(*arguments):
    net = conv4(nn.Linear(256, WAYS))
    inner = torch.optim.SGD(net.parameters(), INNER_RATE)

    def loss_of(context, queries, labels):
        adapted = higher.patch.monkeypatch(net, copy_initial_weights=False)
        descent = higher.optim.get_diff_optim(inner, net.parameters(), adapted, track_higher_grads=False)
        descent.step(nn.functional.cross_entropy(adapted(context), labels))
        loss = nn.functional.cross_entropy(adapted(queries), labels)
        # First order: the adapted weights' gradient is applied to the start weights.
        slopes = torch.autograd.grad(loss, list(adapted.parameters()))
        return sum((weight * slope).sum() for weight, slope in zip(net.parameters(), slopes, strict=True))

    peer_loop(net, loss_of, *arguments)


def main():
    torch.set_num_threads(1)
    batch = episodes()
    for learner, name, peer in (("protonet", "easyfsl", with_easyfsl), ("fomaml", "higher", with_higher)):
        ours, theirs = step_seconds([partial(with_fewlabel, learner, *batch), partial(peer, *batch)], 1, 7, repeats=4)
        print(f"{learner}: {ours * 1e3:.0f} ms a step, {theirs / ours:.2f}x {name}")


if __name__ == "__main__":
    main()
