"""Whether to go on labelling: a code with its values, and its plain wording."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from fewlabel.errors import listing

Code: TypeAlias = Literal[
    "no labels",
    "open batch",
    "all labelled",
    "unseen classes",
    "one class",
    "one number",
    "thin classes",
    "too few",
    "suspects",
    "target",
    "target met",
    "rising",
    "good",
    "poor",
]
WORDING: dict[Code, str] = {
    "no labels": "Keep going: there are no labels yet.",
    "open batch": "Record the open batch.",
    "all labelled": "Nothing is left to label.",
    "unseen classes": "Keep going: no label yet for {classes}.",
    "one class": "Keep going: only one class is known.",
    "one number": "Keep going: all the labels are the same number.",
    "thin classes": "Keep going: fewer than {fewest} labels for {classes}.",
    "too few": "Keep going: there are too few labels to judge by.",
    "suspects": "Review the labels first: about {wrong:.0f} of them look wrong (`fewlabel review`).",
    "target": "Keep going: the labels cannot show the target yet. It needs about {labels:,} more.",
    "target met": "You can stop: the target is met. Twice the labels would save about {points:.1f} points.",
    "rising": "Keep going: twice the labels would add about {points:.1f} points.",
    "good": "You can stop: twice the labels would add about {points:.1f} points.",
    "poor": "Levelled off, but poor: twice the labels would add about {points:.1f} points. Try {cure}.",
}
CURES = {
    "table": "columns that say more about the label, and check the labels against each other",
    "embedding": "another encoder, or clearer or merged classes, and check the labels against each other",
}


@dataclass(frozen=True)
class Advice:
    code: Code
    values: dict[str, Any] = field(default_factory=dict)

    @property
    def enough(self) -> bool:
        return self.code in ("good", "poor", "target met")

    def __str__(self) -> str:
        shown = {name: listing(value, 3) if isinstance(value, list) else value for name, value in self.values.items()}
        return WORDING[self.code].format(**shown, cure=CURES.get(self.values.get("inputs", "")))
