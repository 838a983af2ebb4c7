"""Positive definite matrices, by Cholesky alone and always checked.

MKL's batched LU returns garbage on some numbers of threads, and the `_ex` functions fail without a word.
"""

import torch
from torch import Tensor

from fewlabel.errors import FewlabelError


def cholesky(matrix: Tensor) -> Tensor:
    """The lower factor of [..., n, n]."""
    try:
        return torch.linalg.cholesky(matrix)
    except torch.linalg.LinAlgError as error:
        raise FewlabelError(
            "A covariance matrix could not be factorised, so no result is given. Look for extreme values among the "
            "inputs and labels; in training, lower the rates (lr= and inner_lr=, or --lr and --inner-lr)."
        ) from error


def solve(matrix: Tensor, right: Tensor) -> Tensor:
    """matrix⁻¹ · right, for [..., n, n] and [..., n, k]."""
    return torch.cholesky_solve(right, cholesky(matrix))


def inverse(matrix: Tensor) -> Tensor:
    return torch.cholesky_inverse(cholesky(matrix))


def identity(like: Tensor) -> Tensor:
    """As wide as the last axis of `like`."""
    return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)
