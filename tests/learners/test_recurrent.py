import copy

import pytest
import torch
from torch import nn
from torch.func import functional_call

import fewlabel


class Recurrent(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer, self.out = layer(1, 3, batch_first=True), nn.Linear(3, 1)

    def forward(self, x):
        return self.out(self.layer(x[..., None])[0][:, -1])


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU, nn.RNN])
def test_maml_takes_the_second_order_step_through_a_recurrent_layer(layer):
    torch.manual_seed(0)
    network, data = Recurrent(layer), fewlabel.linear_tasks(1, 8, inputs=3)
    options = {"fixed_split": True, "standardize": False, "validation": 0, "optimizer": "sgd", "tasks_per_step": 1}
    model = fewlabel.train(data, "maml", backbone=network, steps=1, inner_lr=0.3, lr=1, **options)
    assert torch.backends.mkldnn.enabled

    exact = copy.deepcopy(network).double()  # in float64, which has no fused kernel
    x, y, weights = torch.tensor(data.x).double(), torch.tensor(data.y), dict(exact.named_parameters())

    def slopes(at, rows):
        loss = (functional_call(exact, at, x[rows])[:, 0] - y[rows]).square().mean()
        return zip(weights, torch.autograd.grad(loss, list(weights.values()), create_graph=True), strict=True)

    adapted = {name: weights[name] - 0.3 * slope for name, slope in slopes(weights, slice(4))}
    expected = {name: (weights[name] - slope).float() for name, slope in slopes(adapted, slice(4, 8))}
    torch.testing.assert_close(dict(model.backbone.named_parameters()), expected, atol=1e-4, rtol=1e-4)
    assert fewlabel.ActiveTask(data, model).predictor().predict(data).shape == (8,)
