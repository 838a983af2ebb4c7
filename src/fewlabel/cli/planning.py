"""plan."""

from typing import Annotated

from typer import Option

import fewlabel
from fewlabel.cli.flags import Columns, Device, EncoderName, Json, Report, Seed, with_flag_groups
from fewlabel.cli.learning import Data, LearnerName
from fewlabel.cli.output import print_json, write_report


@with_flag_groups
def plan(
    pilot: Data,
    columns: Columns,
    budget: Annotated[float, Option(help="The money to spend.")],
    new_task_labels: Annotated[int, Option(help="The labels that a future task will get.")],
    task_cost: Annotated[float, Option(help="The cost of opening a task, before any label.")] = 0,
    label_cost: Annotated[float, Option(help="The cost of one label.")] = 1,
    min_labels_per_task: Annotated[int, Option(help="The fewest labels worth giving a task.")] = 2,
    max_labels_per_task: Annotated[int | None, Option(help="The most labels that a task can have.")] = None,
    learner: LearnerName = None,
    repeats: Annotated[int | None, Option(help="Rounds of cross-validation. More are slower and steadier.")] = None,
    encoder: EncoderName = None,
    seed: Seed = 0,
    device: Device = "cpu",
    report: Report = None,
    json: Json = False,
) -> None:
    """From a pilot, split a budget between more tasks and more labels per task."""
    result = fewlabel.plan(
        columns.read(pilot),
        budget,
        new_task_labels=new_task_labels,
        task_cost=task_cost,
        label_cost=label_cost,
        learner=learner,
        min_labels_per_task=min_labels_per_task,
        max_labels_per_task=max_labels_per_task,
        repeats=repeats,
        encoder=encoder,
        seed=seed,
        device=device,
    )
    (print_json if json else print)(result)
    write_report(report, result, pilot)


COMMANDS = (plan,)
