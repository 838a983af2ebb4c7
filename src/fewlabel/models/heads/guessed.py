"""A head that also reads sources of unreliable labels, and trusts each as far as the real labels bear it out.

A source is read in two ways: its guess for the item, and what a process that was fitted to all its guesses expects.
The second has less noise, and is there for new items too. The real labels weigh both against the base head.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.learners.beliefs import ABSENT, Beliefs, ClassBeliefs, NumberBeliefs, WarpedBeliefs
from fewlabel.learners.examples import Examples
from fewlabel.models.heads.views import ViewHead, ViewPosterior, each_pool
from fewlabel.models.process.regression import Regression, RegressionState
from fewlabel.models.stacking import ClassStack, NumberStack, Readings
from fewlabel.models.states import flattened, restored


@dataclass(frozen=True)
class GuessState:
    students: list[RegressionState]  # each fitted to one source's guesses
    classes: ClassStack | None
    numbers: NumberStack | None


@dataclass(frozen=True)
class Guessed(ViewPosterior):
    """Of a single pool."""

    base: Any
    students: list[Regression]
    state: GuessState

    def __call__(self, x: Tensor) -> Beliefs:
        base, readings = self.base(x), self.read(x[0].cpu().numpy())
        if self.state.classes is not None:
            seen = base.seen()[0].cpu().numpy()
            logits = self.state.classes(base.probabilities()[0].double().cpu().numpy(), seen, readings)
            possible = torch.from_numpy(self.state.classes.possible).to(x.device)
            return ClassBeliefs(
                _tensor(logits, x).masked_fill(~possible, ABSENT), _tensor(self.state.classes.bias[None], x)
            )
        assert self.state.numbers is not None and isinstance(base, WarpedBeliefs)
        mean = _tensor(self.state.numbers(base.mean[0].cpu().numpy(), readings), x)
        deviation = base.variance().sqrt() * float(self.state.numbers.shrinkage)
        return WarpedBeliefs.of(mean, deviation, torch.zeros_like(base.logarithmic), base.floor)

    def clusters_lead(self) -> Tensor:
        return self.base.clusters_lead()

    def read(self, rows: np.ndarray) -> Readings:
        """Where an item has no guess, the expected one stands in."""
        readings = []
        for student, view in zip(self.students, self.regressions[0].layout.of_type("guess"), strict=True):
            expected, guess = np.mean(student.means(rows), axis=0), rows[:, view.span]
            given = guess if self.state.numbers else guess == np.arange(expected.shape[1])
            readings.append((np.where(np.isnan(guess), expected, given), expected))
        return readings


class GuessedHead(ViewHead):
    """`matches` has, for each source of classes, [guesses, classes] true where a guess is that class's name."""

    def __init__(self, base: ViewHead, students: list[Regression], matches: list[np.ndarray]) -> None:
        super().__init__(base._policy, base.layout)
        self.base, self.students, self.matches = base, students, matches

    def survey(self, pool: Tensor, mask: Tensor) -> Any:
        return self.base.survey(pool, mask), self.samples(pool, mask)[0].rows

    def fit(self, survey: Any, labelled: Examples) -> Guessed:
        return self.refit(survey, labelled, None)

    def refit(self, survey: Any, labelled: Examples, earlier: Guessed | None) -> Guessed:
        (of_base, sample), [(rows, y)] = survey, each_pool(labelled)
        base, labels = self.base.refit(of_base, labelled, earlier and earlier.base), len(y) - labelled.hints
        students = [student.state for student in self.students]
        untrained = GuessState(students, None, None if labelled.ways else NumberStack.untrained(len(students)))
        guessed = Guessed(base.regressions, base, self.students, untrained)
        rows, y, left_out = rows[:labels], y[:labels], base.left_out()[:labels]
        on_sample = base(torch.from_numpy(sample)[None].to(labelled.x.device))
        readings = guessed.read(rows) if labels else [(a[:0], b[:0]) for a, b in guessed.read(sample[:1])]
        if isinstance(on_sample, NumberBeliefs):
            return replace(guessed, state=replace(untrained, numbers=NumberStack.fit(left_out, readings, y)))
        seen, p = on_sample.seen()[0].cpu().numpy(), on_sample.probabilities()[0].double().cpu().numpy()
        stack = ClassStack.fit(left_out, seen, readings, y, self.matches)
        return replace(guessed, state=replace(untrained, classes=stack.deciding_for(p, seen, guessed.read(sample))))

    def bind(self, fitted: Guessed) -> Guessed:
        return fitted

    def state(self, fitted: Guessed) -> dict[str, Any]:
        return {"base": flattened(self.base.state(fitted.base)), "guesses": fitted.state}

    def restore(self, tensors: dict[str, Tensor]) -> Guessed:
        base, own = (
            {n.removeprefix(p): t for n, t in tensors.items() if n.startswith(p)} for p in ("base.", "guesses.")
        )
        fitted, state = self.base.restore(base), restored(GuessState, own)
        return Guessed(fitted.regressions, fitted, [Regression(self.layout, s) for s in state.students], state)


def _tensor(values: np.ndarray, like: Tensor) -> Tensor:
    return torch.from_numpy(values)[None].to(like)
