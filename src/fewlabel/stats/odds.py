"""From log-odds to probabilities, in operations that an ONNX export can follow."""

import numpy as np

# The logit of what cannot be. It is finite, so that a task with no classes yet gets even probabilities and not NaN.
ABSENT = -1e30


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, -700.0)))
