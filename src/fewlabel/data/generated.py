"""The generated tasks of the data-allocation paper."""

import numpy as np

from fewlabel.data.dataset import Dataset


def linear_tasks(
    tasks: int,
    labels: int,
    *,
    inputs: int = 8,
    noise: float = 0.2,
    spread: float = 0.2,
    mean: float = 0.0,
    seed: int = 0,
) -> Dataset:
    """y = w·x + N(0, noise²), with x ~ N(0, I) and each task's w ~ N(mean, spread²/inputs · I).

    >>> linear_tasks(tasks=3, labels=5, inputs=2).x.shape
    (15, 2)

    Args:
        tasks: How many tasks.
        labels: Labelled items in each.
        inputs: The length of x.
        noise: The standard deviation of a label's noise.
        spread: The root mean square distance of a task's w from the mean.
        mean: The mean of each weight.
        seed: The same seed gives the same tasks.
    """
    return _dataset(*linear_arrays(tasks, labels, inputs, noise, spread, mean, seed))


def linear_arrays(
    tasks: int, labels: int, inputs: int, noise: float, spread: float, mean: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Those tasks as x [tasks, labels, inputs] and y [tasks, labels]."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(tasks, labels, inputs))
    weights = mean + spread * rng.normal(size=(tasks, inputs, 1)) / inputs**0.5
    return x, (x @ weights)[..., 0] + noise * rng.normal(size=(tasks, labels))


def sinusoid_tasks(tasks: int, labels: int, *, noise: float = 0.0, seed: int = 0) -> Dataset:
    """y = A sin(x + φ), with x ~ U(-5, 5) and each task's A ~ U(0.1, 5) and φ ~ U(0, π).

    >>> sinusoid_tasks(tasks=3, labels=5).x.shape
    (15, 1)

    Args:
        tasks: How many tasks.
        labels: Labelled items in each.
        noise: The standard deviation of a label's noise.
        seed: The same seed gives the same tasks.
    """
    rng = np.random.default_rng(seed)
    x = rng.uniform(-5, 5, (tasks, labels))
    amplitude, phase = rng.uniform(0.1, 5, (tasks, 1)), rng.uniform(0, np.pi, (tasks, 1))
    return _dataset(x[..., None], amplitude * np.sin(x + phase) + noise * rng.normal(size=x.shape))


def _dataset(x: np.ndarray, y: np.ndarray) -> Dataset:
    tasks, labels, inputs = x.shape
    return Dataset(x.reshape(-1, inputs), y.ravel(), task=np.repeat(np.arange(tasks), labels), kind="number")
