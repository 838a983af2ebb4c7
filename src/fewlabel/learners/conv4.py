"""The four-block convolutional network of the few-shot literature."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

FILTERS = 64
PIXELS_AT_A_TIME = 16_384  # whose filter outputs fit in a processor's cache


class Conv4(nn.Sequential):
    """Four blocks of 3x3 convolution, normalisation, ReLU and 2x2 max-pooling, channels last.

    Pooling before the ReLU gives the same result for a quarter of the work. Without `batch_norm`
    it uses group norm, under which an image's output depends on nothing else.
    """

    def __init__(self, image_size: int, batch_norm: bool, scalar: bool) -> None:
        layers: list[nn.Module] = []
        for channels in (3, FILTERS, FILTERS, FILTERS):
            conv = nn.Conv2d(channels, FILTERS, 3, padding=1, bias=False)
            if batch_norm and channels == 3:
                layers += [FirstBlock(conv, nn.BatchNorm2d(FILTERS)), nn.ReLU()]
            else:
                norm = nn.BatchNorm2d(FILTERS) if batch_norm else nn.GroupNorm(8, FILTERS)
                layers += [conv, norm, nn.MaxPool2d(2), nn.ReLU()]
        last = [nn.Linear(FILTERS * (image_size // 16) ** 2, 1)] if scalar else []
        super().__init__(*layers, nn.Flatten(), *last)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class FirstBlock(nn.Module):
    """pool(norm(conv(x))), without ever holding the full-size output, which is most of the network's memory.

    A filter w has output mean w·μ and variance wᵀΣw, where μ and Σ are the moments of the images'
    3x3 patches. So batch norm folds into the filters, and images can pass a few at a time.
    """

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.conv, self.norm = conv, norm

    def forward(self, x: Tensor) -> Tensor:
        chunks = x.split(max(PIXELS_AT_A_TIME // x[0, 0].numel(), 1) if x.is_cpu else len(x))
        mean, variance = self.norm.get_buffer("running_mean"), self.norm.get_buffer("running_var")
        if self.training:
            running, count = (mean, variance), x[:, 0].numel()
            mean, variance = self._moments(chunks, count)
            running[0].lerp_(mean.detach(), self.norm.momentum or 0)
            running[1].lerp_(variance.detach() * count / (count - 1), self.norm.momentum or 0)
        scale = self.norm.weight * (variance + self.norm.eps).rsqrt()
        weight = self.conv.weight * scale[:, None, None, None]
        pooled = [
            checkpoint(_conv_pool, chunk, weight, use_reentrant=False, preserve_rng_state=False) for chunk in chunks
        ]
        return torch.cat(pooled).add_((self.norm.bias - mean * scale)[:, None, None])

    def _moments(self, chunks: tuple[Tensor, ...], count: int) -> tuple[Tensor, Tensor]:
        sums, products = chunks[0].new_zeros(27).double(), chunks[0].new_zeros(27, 27).double()
        for chunk in chunks:
            patches = F.unfold(chunk, 3, padding=1)  # [n, 27, pixels]
            sums += patches.sum((0, 2))
            products += (patches @ patches.mT).sum(0)
        filters, centre = self.conv.weight.flatten(1).double(), sums / count
        covariance = products / count - centre.outer(centre)
        variance = (filters @ covariance * filters).sum(1).clamp(min=0)
        return (filters @ centre).to(chunks[0].dtype), variance.to(chunks[0].dtype)


def _conv_pool(x: Tensor, weight: Tensor) -> Tensor:
    return F.max_pool2d(F.conv2d(x, weight, padding=1), 2)
