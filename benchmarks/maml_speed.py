"""A second-order MAML step on sinusoids beside torch.func and higher, and 16 runs side by side. One thread."""

from functools import partial

import higher
import torch
from shared import step_seconds
from torch import nn
from torch.func import functional_call, grad, vmap

import fewlabel

SHAPES = ((25, 20), (250, 8), (10, 200))  # tasks, and labels for each: half context, half queries
INNER_RATE = 0.01


def network():
    return nn.Sequential(nn.Linear(1, 40), nn.ReLU(), nn.Linear(40, 40), nn.ReLU(), nn.Linear(40, 1))


def halves(tasks, labels):
    data = fewlabel.sinusoid_tasks(tasks, labels)
    x, y = (torch.tensor(values).float().view(tasks, 2, labels // 2, 1) for values in (data.x, data.y))
    return x[:, 0], y[:, 0], x[:, 1], y[:, 1]


def with_fewlabel(tasks, labels, steps, seeds=(0,)):
    options = {"inner_lr": INNER_RATE, "tasks_per_step": tasks, "fixed_split": True, "validation": 0}
    fewlabel.train_many(
        fewlabel.sinusoid_tasks(tasks, labels), "maml", seeds=seeds, backbone="mlp", steps=steps, **options
    )


def with_torch_func(tasks, labels, steps):
    net, batch = network(), halves(tasks, labels)
    weights, optimizer = dict(net.named_parameters()), torch.optim.Adam(net.parameters())

    def error(weights, x, y):
        return nn.functional.mse_loss(functional_call(net, weights, x), y)

    def adapted_error(context_x, context_y, query_x, query_y):
        slopes = grad(error)(weights, context_x, context_y)
        return error({name: weights[name] - INNER_RATE * slopes[name] for name in weights}, query_x, query_y)

    for _ in range(steps):
        optimizer.zero_grad()
        vmap(adapted_error)(*batch).mean().backward()
        optimizer.step()


def with_higher(tasks, labels, steps):
    net, batch = network(), halves(tasks, labels)
    optimizer, inner = torch.optim.Adam(net.parameters()), torch.optim.SGD(net.parameters(), INNER_RATE)
    for _ in range(steps):
        optimizer.zero_grad()
        for context_x, context_y, query_x, query_y in zip(*batch, strict=True):
            with higher.innerloop_ctx(net, inner, copy_initial_weights=False) as (adapted, descent):
                descent.step(nn.functional.mse_loss(adapted(context_x), context_y))
                (nn.functional.mse_loss(adapted(query_x), query_y) / tasks).backward()
        optimizer.step()


def main():
    torch.set_num_threads(1)
    for shape in SHAPES:
        ours, func = step_seconds([partial(train, *shape) for train in (with_fewlabel, with_torch_func)], 20, 220)
        [slow] = step_seconds([partial(with_higher, *shape)], 1, 6, repeats=3)
        print(f"{shape}: {ours * 1e3:.2f} ms a step, {func / ours:.1f}x torch.func, {slow / ours:.0f}x higher")
    alone, together = step_seconds([partial(with_fewlabel, 10, 10, seeds=range(n)) for n in (1, 16)], 20, 220)
    print(f"16 runs side by side: {16 * alone / together:.1f}x the throughput of one after another")


if __name__ == "__main__":
    main()
