import copy

import torch
from torch import nn

from fewlabel.learners.conv4 import FirstBlock


def test_the_first_block_equals_convolution_batch_norm_and_pooling():
    torch.manual_seed(0)
    block = FirstBlock(nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.BatchNorm2d(64)).double()
    nn.init.normal_(block.norm.weight)  # negative scales too, which turn a maximum into a minimum
    plain = copy.deepcopy(nn.Sequential(block.conv, block.norm, nn.MaxPool2d(2)))
    x = torch.rand(40, 3, 33, 33).double()
    for training in (True, False):
        outputs = [network.train(training)(x) for network in (block, plain)]
        torch.testing.assert_close(*outputs)
        pairs = zip(outputs, (block, plain), strict=True)
        torch.testing.assert_close(
            *(torch.autograd.grad(out.sin().sum(), list(net.parameters())) for out, net in pairs)
        )
