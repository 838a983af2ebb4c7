"""What the policy sees when it weighs the ensemble's experts: how each has done, and what it makes of the pool."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, log_softmax

SLOPES = np.geomspace(0.5, 40, 14)
USUAL_SLOPE = 5.0


@dataclass(frozen=True)
class Evidence:
    """Of one pool. Scores are the process's, in the units of one-hot labels, for the classes that have a label."""

    y: np.ndarray  # [n]
    left_out: np.ndarray  # [n, ways] each labelled item's scores without its label
    scores: np.ndarray  # [L, ways] of a sample of the pool
    clusters: np.ndarray  # [L, ways] the pool head's probabilities for that sample
    variance_shares: dict[str, float]  # of the kernel: "embedding", "task" and "noise"
    is_table: bool
    has_forest: bool


def blend_features(evidence: Evidence, mean_accuracy: float) -> dict[str, float]:
    """`mean_accuracy` is the nearest class mean's, on the scale of `left_out_accuracy`."""
    y, left_out, scores = evidence.y, evidence.left_out, evidence.scores
    counts = np.bincount(y, minlength=scores.shape[1])
    testable, one_hot = counts[y] > 1, np.eye(len(counts))[y]
    accuracy = 4 * ((left_out.argmax(1) == y) - 0.5) @ testable / (testable.sum() + 4)
    by_shares = (counts - one_hot) / max(len(y) - 1, 1)
    errors = [np.square(guess - one_hot)[testable].sum() + 1 for guess in (left_out, by_shares)]
    return {
        "labels": min(np.log(len(y)), 6.5) - 3.5,
        "is_table": float(evidence.is_table),
        "has_forest": float(evidence.has_forest),
        "embedding_share": 2 * evidence.variance_shares["embedding"] - 1,
        "task_share": 2 * evidence.variance_shares["task"],
        "noise_share": np.log(evidence.variance_shares["noise"] + 0.01) + 2,
        "process_accuracy": accuracy,
        "process_lead": 2 * (accuracy - mean_accuracy),
        "process_fit": 2 * np.clip(1 - errors[0] / errors[1], -0.5, 1),
        "process_slope": np.log(likeliest_slope(left_out[testable], y[testable]) / USUAL_SLOPE),
        "labels_hardness": np.log((_margin(scores) + 0.03) / (_margin(left_out) + 0.03)),
        "agreement": 4 * np.mean(scores.argmax(1) == evidence.clusters.argmax(1)) - 3,
        "cluster_confidence": 4 * evidence.clusters.max(1).mean() - 3,
        "process_confidence": np.log(_margin(scores) + 0.03) + 1,
        "pool_imbalance": _imbalance(np.bincount(scores.argmax(1), minlength=len(counts)) + 1),
        "label_imbalance": _imbalance(counts),
    }


def likeliest_slope(left_out: np.ndarray, y: np.ndarray) -> float:
    """The factor that turns left-out scores into logits: its posterior geometric mean."""
    every = len(y) // 500 + 1
    left_out, y, logarithms = left_out[::every], y[::every], np.log(SLOPES / USUAL_SLOPE)
    fits = np.array([log_softmax(slope * left_out, 1)[np.arange(len(y)), y].sum() if len(y) else 0 for slope in SLOPES])
    return float(USUAL_SLOPE * np.exp(np.exp(log_softmax(fits - logarithms**2)) @ logarithms))


def _margin(scores: np.ndarray) -> float:
    top = np.sort(scores, 1)[:, -2:]
    return float(np.mean(top[:, -1] - top[:, 0]))


def _imbalance(counts: np.ndarray) -> float:
    """0 for equal classes, and up to 3."""
    return 3 * (1 - entr(counts / counts.sum()).sum() / np.log(max(len(counts), 2)))
