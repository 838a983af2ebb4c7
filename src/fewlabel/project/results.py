"""What a Project's methods give. Each is plain data that also shows well, in a terminal and in a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import pandas as pd

from fewlabel.errors import listing
from fewlabel.planning.campaign import Standing
from fewlabel.project.display import Block, as_html, as_text, explanation_blocks, promise_blocks, status_blocks

if TYPE_CHECKING:
    from fewlabel.models.model import Model
    from fewlabel.project.status import TaskStatus
    from fewlabel.review.explanations import Explanation
    from fewlabel.review.labellers import Team
    from fewlabel.review.promises import Promise

SHOWN_LABELS = 20


class Shown:
    """In a terminal and in a notebook."""

    def blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


@dataclass(frozen=True, repr=False)
class Status(Shown):
    labelled: int
    tasks: "list[TaskStatus]"
    team: "Team | None"  # once some item has several answers
    suggestions: list[str]

    @property
    def promises(self) -> "Promises":
        return Promises({id(promise): promise for task in self.tasks for promise in task.review.promises}.values())

    def blocks(self) -> list[Block]:
        return [*status_blocks(self.tasks, self.team), *map(Block, self.suggestions)]


class Promises(Shown, list["Promise"]):
    def blocks(self) -> list[Block]:
        return promise_blocks(self) or [Block("There is no target.")]


class Explanations(Shown, list["Explanation"]):
    def blocks(self) -> list[Block]:
        return [block for explanation in self for block in explanation_blocks(explanation)]


class LabelsById(dict[Any, Any]):
    def _repr_html_(self) -> str:
        part = f", of which these are the first {SHOWN_LABELS}" if len(self) > SHOWN_LABELS else ""
        return as_html([Block(f"{len(self):,} labels{part}", ["id", "label"], [*islice(self.items(), SHOWN_LABELS)])])


@dataclass(frozen=True, repr=False)
class CampaignStep:
    batch: pd.DataFrame  # empty while an earlier one is unanswered, and at the end
    opened: Mapping[Any, int]  # the batch's items of each task that had none
    deepened: Mapping[Any, int]  # and of the other tasks
    pending: int  # unanswered items that hold up the next batch
    model: "Model | None"  # at a pause, and once nothing more can be bought
    money: Standing
    labels: Mapping[Any, int]  # of each task
    paused: str = ""  # why, if it has
    unused: int = 0  # the last labels bought, which the model is better without
    promises: "Sequence[Promise]" = ()  # with the model, how the pool's target stands

    def __repr__(self) -> str:
        steps = {"Open": self.opened, "Deepen": self.deepened}
        lines = [f"{verb} {listing(f'{t} ({n})' for t, n in tasks.items())}." for verb, tasks in steps.items() if tasks]
        if self.pending:
            lines.append(
                f"{self.pending:,} items are still unanswered. Record their batch, or release it to plan anew."
            )
        if self.model is not None:
            lines.append(self.paused or "The campaign is over.")
            lines.append(f"Trained {self.model.blueprint.learner}. {self.model.history}")
        if self.unused:
            lines.append(f"It leaves out the last {self.unused:,} labels, which made it worse on left-out tasks.")
        lines += map(str, self.promises)
        money, labels = self.money, sum(self.labels.values())
        lines.append(
            f"Spent {money.spent:,.10g} of {money.budget:,.10g} on {labels:,} labels in {len(self.labels):,} tasks; "
            f"{money.promised:,.10g} is promised and {money.left:,.10g} is left."
        )
        return "\n".join(lines)
