import copy

import pytest
import torch
from torch import nn

from fewlabel.training.optimizers import OPTIMIZERS


@pytest.mark.parametrize(("name", "peer"), [("adam", torch.optim.Adam), ("sgd", torch.optim.SGD)])
def test_updates_equal_torchs_whatever_the_layout_of_weights_and_gradients(name, peer):
    torch.manual_seed(0)
    ours = nn.ModuleList([nn.Conv2d(3, 4, 3), nn.Linear(4, 5), nn.Linear(1, 1)]).to(memory_format=torch.channels_last)
    theirs, x = copy.deepcopy(ours), torch.randn(6, 3, 3, 3)

    def loss(layers):
        """The second weight is used transposed, and the third not at all."""
        return (layers[0](x).flatten(1) @ layers[1].weight.T.exp()).square().mean() + layers[0].weight.flatten().std()

    optimizer, reference = OPTIMIZERS[name](list(ours.parameters()), 0.01), peer(theirs.parameters(), 0.01)
    for _ in range(5):
        optimizer.step(loss(ours))
        reference.zero_grad()
        loss(theirs).backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
