"""What happened in training, as plain values that a model carries with it."""

from dataclasses import dataclass, field, replace
from typing import Any

from fewlabel.data.kinds import as_kind


@dataclass(frozen=True)
class TrainingVerdict:
    """The trained model against no training, on the same episodes of held-out tasks or classes."""

    kind: str
    held_out: str  # such as "12 held-out classes"
    labels: int  # that each episode adapts on
    trained: float  # error rate, or mean squared error
    untrained: float
    gain_low: float  # 95% interval for untrained - trained
    gain_high: float
    pooled: float | None = None  # of one plain model of all tasks' labels, where they share
    pooled_gain_low: float = 0.0  # 95% interval for pooled - trained
    pooled_gain_high: float = 0.0

    def __str__(self) -> str:
        answer, figures = self._against("no training", self.untrained, self.gain_low, self.gain_high)
        text = f"The trained model {answer} on {self.held_out} with {self.labels} labels: {figures}."
        if self.pooled is None:
            return text
        rival = "pooling all tasks in one linear model"
        answer, figures = self._against(rival, self.pooled, self.pooled_gain_low, self.pooled_gain_high)
        return f"{text} It {answer}: {figures}."

    def _against(self, rival: str, error: float, low: float, high: float) -> tuple[str, str]:
        gain, kind = error - self.trained, as_kind(self.kind)
        if kind.has_classes:
            scores = f"{kind.metric} {1 - self.trained:.1%} against {1 - error:.1%}"
            change = f"{100 * gain:+.1f} points, 95% interval {100 * low:+.1f} to {100 * high:+.1f}"
        else:
            scores = f"{kind.metric} {self.trained:.4g} against {error:.4g}"
            change = f"{-gain:+.3g}, 95% interval {-high:+.3g} to {-low:+.3g}"
        answer = "beats" if low > 0 else "is worse than" if high < 0 else "is not clearly better than"
        return f"{answer} {rival}", f"{scores} ({change})"


@dataclass
class History:
    steps: list[int] = field(default_factory=list)  # at which the two lists below were taken
    training_loss: list[float | None] = field(default_factory=list)  # mean since the last entry
    validation_error: list[float | None] = field(default_factory=list)
    best_step: int = 0  # whose weights were kept
    labels_used: int = 0  # distinct items, validation included
    validation_labels: int = 0
    reused_share: float = 0.0  # of the training episodes' items, those that had been used before
    verdict: TrainingVerdict | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "History":
        return replace(cls(**fields), verdict=fields["verdict"] and TrainingVerdict(**fields["verdict"]))

    def __str__(self) -> str:
        work = f"Used {self.labels_used:,} distinct labels."
        if self.steps:
            work = f"Kept step {self.best_step:,} of {self.steps[-1]:,}. {work}"
        return f"{work}\n{self.verdict or 'Nothing was held out, so the model was not compared with no training.'}"
