"""The default heads as graphs, from an item's features to its prediction. Each mirrors its namesake in models/heads."""

from dataclasses import dataclass, fields
from types import SimpleNamespace
from typing import Any

import numpy as np
from onnx import TensorProto
from scipy.special import stdtrit

from fewlabel.encoders.columns import EMBEDDING_WIDTH
from fewlabel.learners.beliefs import ABSENT
from fewlabel.models.heads.ensemble import EVERY_TASK, LEAST_SCORE, Ensemble
from fewlabel.models.heads.guessed import Guessed
from fewlabel.models.heads.pool import PoolFit
from fewlabel.models.heads.process import FOREST_WEIGHT, NumberPosterior
from fewlabel.models.heads.tags import PRIOR, TagPosterior
from fewlabel.models.predictor import Predictor
from fewlabel.models.stacking import LEAST_PROBABILITY
from fewlabel.policy.networks import EXPERTS
from fewlabel.shipping.process import Items, Process
from fewlabel.shipping.values import HeadGraph, Value

LEVEL = 0.9  # of a number's interval


@dataclass(frozen=True)
class Classes:
    logits: Value
    bias: np.ndarray

    def outputs(self, predictor: Predictor) -> dict[str, Value]:
        best = (self.logits + self.bias).op("ArgMax", axis=1)
        chosen, probabilities = (
            best.op("Equal", np.arange(len(self.bias))).cast(TensorProto.DOUBLE),
            self.logits.softmax(),
        )
        return {"chosen": chosen, "probabilities": probabilities, "confidence": (chosen * probabilities).sum()}


@dataclass(frozen=True)
class Tags:
    logits: Value
    threshold: float

    def outputs(self, predictor: Predictor) -> dict[str, Value]:
        chosen, probabilities = self.logits > self.threshold, self.logits.op("Sigmoid")
        all_right = (1 - (chosen - probabilities).abs()).log().sum().exp()
        return {"chosen": chosen, "probabilities": probabilities, "confidence": all_right}


@dataclass(frozen=True)
class Numbers:
    centre: Value
    deviation: Value
    logarithmic: bool
    floor: float

    def mean(self) -> Value:
        return self._number(self.centre + self.deviation.minimum(0.5).square() / 2 if self.logarithmic else self.centre)

    def spread(self) -> Value:
        return self.mean() * self.deviation if self.logarithmic else self.deviation

    def outputs(self, predictor: Predictor) -> dict[str, Value]:
        deviations = stdtrit(max(len(predictor._examples["y"]) - 1, 1), (1 + LEVEL) / 2)
        interval = self._number(self.centre + self.deviation * [-deviations, deviations])
        explained = (1 - self.spread().square() / max(np.nan_to_num(predictor.label_variance), 1e-300)).maximum(0)
        return {"number": self.mean(), "interval": interval, "confidence": explained}

    def _number(self, warped: Value) -> Value:
        return (warped.exp() if self.logarithmic else warped).maximum(self.floor)


def head_graph(predictor: Predictor, width: int) -> bytes:
    """The content of an .onnx file, whose inputs are `features` and, where tasks learned together, `task`.

    Args:
        predictor: One task's, with a head that `TRANSLATIONS` has.
        width: Of an item's features.
    """
    graph = HeadGraph()
    features = Value(graph, graph.input("features", np.float32, ["items", width])).cast(TensorProto.DOUBLE)
    task = None if predictor.pipeline.task is None else Value(graph, graph.input("task", np.int64, [1]))
    for name, value in _beliefs(predictor._fitted, Items(features, task)).outputs(predictor).items():
        graph.output(name, value.name)
    return graph.serialized()


def _beliefs(fitted: Any, items: Items) -> Any:
    return TRANSLATIONS[type(fitted)](fitted, items)


def _ensemble(fitted: Ensemble, items: Items) -> Classes:
    experts, weights = fitted.fit.experts, _first(fitted.fit.weights)
    regression = Process(fitted.regressions[0], items)
    process, forest = regression.means()
    clusters = _pool(experts.clusters, _on_sphere(items, fitted.layout.vector_width))
    scores = {
        "clusters": clusters.op("LogSoftmax").maximum(-15) * regression.conformity(),
        "process": process,
        "log_process": (process.maximum(0) + LEAST_SCORE).log(),
        "forest": (forest.maximum(0) + LEAST_SCORE).log(),
    }
    offsets = _first(experts.offsets)[0] @ weights[len(EXPERTS) :]
    logits = sum((scores[name] * weight for name, weight in zip(EXPERTS, weights, strict=False)), offsets)
    logits = _among(logits, _first(experts.clusters.present))
    if items.task is not None:
        owner = _first(experts.owner)[0]
        is_others = (items.task.cast(TensorProto.DOUBLE) - owner).abs() > 0
        logits = _among(logits, 1 - is_others * (owner != EVERY_TASK))
    return Classes(logits, _first(fitted.fit.bias)[0])


def _on_sphere(items: Items, width: int) -> Value:
    x = items.features.columns(slice(0, width))
    return (x if width >= EMBEDDING_WIDTH else x.beside(items.filled(2 * width**0.5))).unit()


def _pool(fitted: PoolFit, x: Value) -> Value:
    fit = SimpleNamespace(**{field.name: _first(getattr(fitted, field.name)) for field in fields(fitted)})
    logits = x @ fit.linear.T + fit.bias + ((x @ fit.labelled.T - 1) / fit.width).exp() @ fit.coefficients

    cosines = x @ fit.refined.T
    members = [np.flatnonzero(fit.refined_class == number) for number in range(len(fit.present))]
    none = x.columns([0]) * 0 - 1
    first, *rest = (cosines.columns(rows).op("ReduceMax", axes=[1]) if len(rows) else none for rows in members)
    logits += first.beside(*rest) * fit.nearest_weight

    attention = ((x @ fit.voters.T) * ~fit.absent_voters - 2.0 * fit.absent_voters) * fit.vote_sharpness
    return _among(logits + (attention.softmax() @ fit.votes + 0.01).log() * fit.vote_weight, fit.present)


def _numbers(fitted: NumberPosterior, items: Items) -> Numbers:
    fit, regression = fitted.fits.pools[0], Process(fitted.regressions[0], items)
    process, forest = regression.means()
    deviation = (regression.variance() * fit.inflation).sqrt()
    centre = process + FOREST_WEIGHT * (forest - process)
    if fit.logarithmic:
        beyond = (centre - float(fitted.regressions[0].labels().max())).maximum(0)
        centre = centre - beyond + (beyond + 1).log()
    return Numbers(centre, deviation, bool(fit.logarithmic), float(fit.floor))


def _tags(fitted: TagPosterior, items: Items) -> Tags:
    fit, process = fitted.fits.pools[0], Process(fitted.regressions[0], items)
    score = _expected(process)
    signals = {
        "constant": 1.0,
        "examples": np.log1p(fit.examples),
        "score": score,
        "words": 5 * _likeness(process, int(fit.hints), "words"),
        "standing": score,
        "likeness": _likeness(process, int(fit.hints), "embedding"),
    }
    terms = ((signals[name] - fit.centre[:, n]) / fit.spread[:, n] * fit.weights[n] for n, name in enumerate(PRIOR))
    return Tags(_among(sum(terms), fit.present), float(fit.threshold))


def _likeness(process: Process, hints: int, view_type: Any) -> Any:
    regression = process.regression
    if not hints or not (views := regression.layout.of_type(view_type)):
        return 0.0
    described, of_tag = regression.scaled(regression.state.rows[-hints:]), regression.labels()[-hints:] > 0.5
    return sum(process.cosines(view.name, described) for view in views) @ (of_tag / of_tag.sum(0).clip(min=1))


def _guessed(fitted: Guessed, items: Items) -> Classes | Numbers:
    """A new item has no guesses, so the expected ones stand in for them."""
    base, expected = _beliefs(fitted.base, items), [_expected(Process(student, items)) for student in fitted.students]
    readings = [reading for of_source in expected for reading in (of_source, of_source)]
    if (numbers := fitted.state.numbers) is not None:
        mean = base.mean().beside(*readings) @ numbers.weights[:, None] + numbers.offset
        return Numbers(mean, base.spread() * numbers.shrinkage, False, base.floor)
    stack = fitted.state.classes
    assert stack is not None
    seen = base.logits > ABSENT
    unseen = 1 - (seen.sum() > 0) * (1 - 0.2 / len(stack.possible))
    log_base = (seen * base.logits.softmax() + (1 - seen) * unseen + LEAST_PROBABILITY).log()
    logits = log_base * stack.base_weight + readings[0].beside(*readings[1:]) @ stack.pulls
    return Classes(_among(logits, stack.possible), stack.bias)


def _expected(process: Process) -> Value:
    by_process, by_forest = process.means()
    return (by_process + by_forest) / 2


def _among(logits: Any, allowed: Any) -> Value:
    return logits * allowed + (1 - allowed) * ABSENT


def _first(tensor: Any) -> np.ndarray:
    """A predictor is fitted to a batch of one pool."""
    return tensor[0].detach().cpu().numpy()


TRANSLATIONS: dict[type, Any] = {Ensemble: _ensemble, NumberPosterior: _numbers, TagPosterior: _tags, Guessed: _guessed}
