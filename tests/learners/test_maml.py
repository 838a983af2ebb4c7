import copy
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.func import functional_call

from fewlabel.learners import LEARNERS
from fewlabel.learners.backbones import ACTIVATIONS
from fewlabel.learners.base import LearnerOptions
from fewlabel.learners.examples import Examples


def make(name, backbone, kind="number", width=1, **options):
    return LEARNERS[name](backbone, LearnerOptions(kind, width, **options))


def episode(tasks, items, width, ways=0, seed=0):
    generator = torch.Generator().manual_seed(seed)

    def side():
        x = torch.randn(tasks, items, width, generator=generator, dtype=torch.float64)
        y = torch.randint(ways, (tasks, items), generator=generator) if ways else x.sum(-1).sin()
        mask = torch.arange(items) < torch.randint(1, items + 1, (tasks, 1), generator=generator)
        return Examples(x, y, mask, ways)

    return side(), side()


def loss_and_gradients(loss, module):
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    return loss, torch.autograd.grad(loss, weights, materialize_grads=True)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    ("name", "steps", "expected"), [("maml", 1, -4.48), ("fomaml", 1, -5.6), ("maml", 2, -3.3792), ("fomaml", 2, -5.28)]
)
def test_the_meta_gradient_by_hand(name, steps, expected, fast):
    """w = 0, context loss (w - 1)², query loss (w - 3)², rate 0.1."""
    layer = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(layer.weight)
    learner = make(name, layer, inner_steps=steps, inner_lr=0.1)
    learner.is_stack = fast
    one = torch.ones(1, 1)
    learner(Examples(one[None], one, one > 0), Examples(one[None], 3 * one, one > 0)).backward()
    assert layer.weight.grad.item() == pytest.approx(expected)


@given(
    name=st.sampled_from(["maml", "fomaml", "protomaml"]),
    widths=st.lists(st.sampled_from([1, 3, 24]), min_size=2, max_size=4),
    activation=st.sampled_from(list(ACTIVATIONS.values())),
    bias=st.booleans(),
    steps=st.integers(0, 4),
    items=st.integers(1, 9),
    classes=st.booleans(),
)
def test_the_fast_path_equals_the_general_path(name, widths, activation, bias, steps, items, classes):
    torch.manual_seed(0)
    classes = classes or name == "protomaml"
    widths = [24, *widths] if classes else [24, *widths, 1]
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair, bias), activation())]
    kind = "classes" if classes else "number"
    fast = make(name, nn.Sequential(*layers[:-1]), kind, widths[-1], inner_steps=steps, inner_lr=0.05).double()
    if hasattr(fast, "row"):
        nn.init.normal_(fast.row)
    general = copy.deepcopy(fast)
    assert fast.is_stack
    general.is_stack = False
    batch = episode(3, items, 24, ways=3 * classes)
    torch.testing.assert_close(loss_and_gradients(fast(*batch), fast), loss_and_gradients(general(*batch), general))


@given(widths=st.lists(st.sampled_from([1, 3, 24]), min_size=1, max_size=4), items=st.integers(1, 14))
def test_the_written_out_meta_gradient_equals_autograds(widths, items):
    torch.manual_seed(0)
    layers = [part for pair in pairwise([*widths, 1]) for part in (nn.Linear(*pair), nn.ReLU())]
    learner = make("maml", nn.Sequential(*layers[:-1]), inner_lr=0.05).double()
    batch, learner.is_stack = episode(3, items, widths[0]), False
    assert learner.relu_layers
    loss, gradients = loss_and_gradients(learner(*batch), learner)
    torch.testing.assert_close(learner.loss_and_gradients(*batch), (loss, list(gradients)))


@pytest.mark.parametrize(
    ("name", "steps", "activation"), [("fomaml", 1, nn.ReLU), ("maml", 2, nn.ReLU), ("maml", 1, nn.Tanh)]
)
def test_other_networks_and_steps_get_their_own_gradients(name, steps, activation):
    learner = make(name, nn.Sequential(nn.Linear(2, 5), activation(), nn.Linear(5, 1)), inner_steps=steps).double()
    batch = episode(3, 4, 2)
    loss, gradients = loss_and_gradients(learner(*batch), learner)
    torch.testing.assert_close(learner.loss_and_gradients(*batch), (loss, list(gradients)))


class Awkward(nn.Module):
    """Tied, frozen and unused weights, batch norm, dropout and attention."""

    def __init__(self, branching):
        super().__init__()
        self.first, self.second, self.unused = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.frozen = nn.Linear(4, 4).requires_grad_(False)
        self.rest = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(0.5), nn.Linear(4, 1))
        self.branching = branching

    def forward(self, x):
        if self.branching and x.sum().item() > 1e9:
            x = x * 0
        tokens = self.second(self.frozen(self.first(x)).tanh()).view(-1, 1, 2, 2)
        return self.rest(nn.functional.scaled_dot_product_attention(tokens, tokens, tokens).flatten(1))


@pytest.mark.parametrize("branching", [False, True])
def test_an_awkward_backbone_matches_a_plain_autograd_loop(branching):
    torch.manual_seed(0)
    network = Awkward(branching).double()
    learner = make("maml", network, inner_steps=2, inner_lr=0.125).train()
    context, query = episode(3, 5, 4)

    def error(weights, side, task):
        x, y = side.x[task][side.mask[task]], side.y[task][side.mask[task]]
        return (functional_call(network, weights, x)[:, 0] - y).square().mean()

    def task_loss(task):
        weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        for _ in range(2):
            gradients = torch.autograd.grad(
                error(weights, context, task), list(weights.values()), create_graph=True, materialize_grads=True
            )
            weights = {name: w - 0.125 * g for (name, w), g in zip(weights.items(), gradients, strict=True)}
        return error(weights, query, task)

    ours = loss_and_gradients(learner(context, query), network)
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        torch.testing.assert_close(ours, loss_and_gradients(sum(map(task_loss, range(3))) / 3, network))
    assert network.rest[0].num_batches_tracked == 0


def test_protomaml_with_no_inner_step_is_protonet():
    backbone = nn.Sequential(nn.Linear(4, 6), nn.Tanh()).double()
    protonet, protomaml = (make(name, backbone, "classes", 6, inner_steps=0) for name in ("protonet", "protomaml"))
    context, query = episode(3, 8, 4, ways=3)
    embedded = Examples(backbone(context.x), context.y, context.mask, 3)
    torch.testing.assert_close(
        protomaml.adapt(context)(query.x).probabilities(), protonet.adapt(embedded)(backbone(query.x)).probabilities()
    )
    torch.testing.assert_close(
        *(loss_and_gradients(learner(context, query), backbone) for learner in (protomaml, protonet))
    )


def test_euclidean_distance_has_the_papers_probabilities_and_a_finite_gradient():
    x, y = torch.tensor([[[0.0, 0.0], [2.0, 0.0]]], requires_grad=True), torch.tensor([[0, 1]])
    adapted = make("protonet", nn.Identity(), "classes", 2, distance="euclidean").adapt(Examples(x, y, y >= 0, 2))
    assert adapted(torch.tensor([[[0.5, 0.0]]])).probabilities()[0, 0].tolist() == pytest.approx(
        [0.7311, 0.2689], abs=1e-4
    )
    assert torch.autograd.grad(adapted(x).loss(y).sum(), x)[0].isfinite().all()


def test_queries_of_a_class_that_the_context_lacks_leave_the_loss_but_count_as_errors():
    learner = make("protonet", nn.Identity(), "classes", 1)
    x, mask = torch.tensor([[[0.0], [2.0]]]), torch.ones(1, 2, dtype=torch.bool)
    context, query = (
        Examples(x, torch.tensor([[0, 1]]), mask, 3),
        Examples(x * 0 + 0.5, torch.tensor([[0, 2]]), mask, 3),
    )
    assert learner(context, query).item() == pytest.approx(0.1269, abs=1e-4)
    assert learner.adapt(context)(query.x).error(query.y).tolist() == [[0, 1]]
