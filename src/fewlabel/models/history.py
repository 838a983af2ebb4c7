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

    def __str__(self) -> str:
        gain = self.untrained - self.trained
        if as_kind(self.kind).has_classes:
            scores = f"accuracy {1 - self.trained:.1%} against {1 - self.untrained:.1%}"
            change = f"{100 * gain:+.1f} points, 95% interval {100 * self.gain_low:+.1f} to {100 * self.gain_high:+.1f}"
        else:
            scores = f"mean squared error {self.trained:.4g} against {self.untrained:.4g}"
            change = f"{-gain:+.3g}, 95% interval {-self.gain_high:+.3g} to {-self.gain_low:+.3g}"
        if self.gain_low > 0:
            answer = "beats no training"
        else:
            answer = "is worse than no training" if self.gain_high < 0 else "is not clearly better than no training"
        return f"The trained model {answer} on {self.held_out} with {self.labels} labels: {scores} ({change})."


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
