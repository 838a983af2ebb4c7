"""plan, grid and campaign."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fewlabel
from fewlabel.cli.flags import Columns, Device, EncoderName, Json, PoolFlags, Report, Seed, with_flag_groups
from fewlabel.cli.labelling import PoolPath, Who
from fewlabel.cli.learning import Data, LearnerName
from fewlabel.cli.output import print_json, print_table, write_report
from fewlabel.errors import FewlabelError
from fewlabel.files import cache_folder

TASK_COST, LABEL_COST = "The cost of opening a task, before any label.", "The cost of one label."
MostLabels = Annotated[int | None, Option(help="The most labels that a task can have.")]
NEW_TASK_LABELS = "The labels that a future task will get, or `same` for the paper's convention."


def _panel(name: str, help: str, *flags: str, **more: Any) -> Any:
    return Option(*flags, help=help, rich_help_panel=name, **more)


@dataclass
class TrialFlags:
    learner: LearnerName = None
    backbone: Annotated[str | None, _panel("Trials", "linear (default) or mlp.")] = None
    steps: Annotated[int | None, _panel("Trials", "Optimiser steps in each trial (200).")] = None
    inner_lr: Annotated[float | None, _panel("Trials", "MAML's inner rate. By default the best one.")] = None
    ways: Annotated[int | None, _panel("Trials", "Classes in a task, if there is no task column (5).")] = None
    jobs: Annotated[int, _panel("Trials", "Processes to run them on.")] = 1
    scheduler: Annotated[str | None, _panel("Trials", "Run them on this Dask cluster.", metavar="ADDRESS")] = None
    encoder: EncoderName = None
    seed: Seed = 0
    device: Device = "cpu"

    def options(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None} | {
            "cache": cache_folder() / "sweeps"
        }


@dataclass
class TheoryFlags:
    dimension: Annotated[int | None, _panel("Without a pilot", "The number of inputs.")] = None
    noise: Annotated[float | None, _panel("Without a pilot", "The standard deviation of a label's noise.")] = None
    spread: Annotated[float | None, _panel("Without a pilot", "How far a task's weights are from the mean.")] = None

    def theory(self, inner_lr: float | None) -> "fewlabel.LinearTheory":
        if self.dimension is None or self.noise is None or self.spread is None:
            raise FewlabelError(
                "Give a pilot's file. To plan from theory instead, pass --dimension, --noise and --spread."
            )
        return fewlabel.LinearTheory(self.dimension, self.noise, self.spread, inner_lr)


def _shots(text: str | None) -> Any:
    return int(text) if text and text.isdecimal() else text


def _numbers(flag: str, text: str, kind: type) -> list[Any]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError as error:
        raise FewlabelError(f"{flag} takes numbers separated by commas, not {text!r}.") from error


def _owned(text: str | None) -> Any:
    if text is None or text == "pilot":
        return text or ()
    if not (shape := re.fullmatch(r"(\d{1,6})\s*[xX]\s*(\d{1,9})", text)):
        raise FewlabelError(f"--owned takes `pilot`, or tasks and labels such as 12x16, not {text!r}.")
    return [int(shape[2])] * int(shape[1])


@with_flag_groups
def plan(
    columns: Columns,
    trials: TrialFlags,
    assumed: TheoryFlags,
    budget: Annotated[float, Option(help="The money to spend.")],
    pilot: Annotated[
        Path | None, Argument(help="Labelled items of some tasks: a table, or a folder of images.")
    ] = None,
    new_task_labels: Annotated[str | None, Option(metavar="K", help=NEW_TASK_LABELS)] = None,
    task_cost: Annotated[float, Option(help=TASK_COST)] = 0,
    label_cost: Annotated[float, Option(help=LABEL_COST)] = 1,
    owned: Annotated[str | None, Option(metavar="pilot|MxN", help="Tasks and labels that are paid for.")] = None,
    future_tasks: Annotated[int, Option(help="Also pay for the labels of this many future tasks.")] = 0,
    target_loss: Annotated[float | None, Option(help="Say what this error rate or squared error would cost.")] = None,
    min_labels_per_task: Annotated[int, Option(help="The fewest labels worth giving a task.")] = 2,
    max_labels_per_task: MostLabels = None,
    max_tasks: Annotated[int | None, Option(help="The most tasks that there are.")] = None,
    repeats: Annotated[int | None, Option(help="Rounds of trials. More are slower and steadier.")] = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Split a budget between more tasks and more labels per task, from a pilot or from theory."""
    options = trials.options()
    if pilot and assumed != TheoryFlags():
        raise FewlabelError(
            "--dimension, --noise and --spread are for planning without a pilot. Leave out one or the other."
        )
    result = fewlabel.plan(
        columns.read(pilot) if pilot else assumed.theory(options.pop("inner_lr", None)),
        budget,
        new_task_labels=_shots(new_task_labels),
        task_cost=task_cost,
        label_cost=label_cost,
        owned=_owned(owned),
        future_tasks=future_tasks,
        target_loss=target_loss,
        min_labels_per_task=min_labels_per_task,
        max_labels_per_task=max_labels_per_task,
        max_tasks=max_tasks,
        repeats=repeats,
        **options,
    )
    (print_json if json else print)(result)
    write_report(report, result, pilot or Path("a plan from theory"))


@with_flag_groups
def grid(
    data: Data,
    columns: Columns,
    trials: TrialFlags,
    budget: Annotated[str, Option(metavar="B,B...", help="One or more budgets.")],
    new_task_labels: Annotated[str, Option(metavar="K", help=NEW_TASK_LABELS)],
    labels_per_task: Annotated[str | None, Option(metavar="N,N...", help="The depths to try: 2,4,8...")] = None,
    task_cost: Annotated[float, Option(help=TASK_COST)] = 0,
    label_cost: Annotated[float, Option(help=LABEL_COST)] = 1,
    repeats: Annotated[int, Option(help="Trainings of each allocation.")] = 10,
    report: Report = None,
    json: Json = False,
) -> None:
    """Try every allocation of a budget on plentiful labelled tasks. If it is interrupted, the same command resumes."""
    result = fewlabel.grid(
        columns.read(data),
        _numbers("--budget", budget, float),
        new_task_labels=_shots(new_task_labels),
        labels_per_task=_numbers("--labels-per-task", labels_per_task, int) if labels_per_task else None,
        task_cost=task_cost,
        label_cost=label_cost,
        repeats=repeats,
        **trials.options(),
    )
    if json:
        print_json(result)
    else:
        from fewlabel.reports.tables import grid_table

        print_table(*grid_table(result))
        print(f"\n{result}")
    write_report(report, result, data)


@dataclass
class TermFlags:
    """Each is remembered, and can be changed later."""

    budget: Annotated[float | None, Option(help="All the money, with what the pool's labels have cost.")] = None
    new_task_labels: Annotated[int | None, Option(help="The labels that a future task will get.")] = None
    task_cost: Annotated[float | None, Option(help=f"{TASK_COST} By default 0.")] = None
    label_cost: Annotated[float | None, Option(help=f"{LABEL_COST} By default 1.")] = None
    max_labels_per_task: MostLabels = None
    learner: LearnerName = None
    seed: Annotated[int | None, Option(min=0, help="Decides the order in which tasks are opened.")] = None
    pause: Annotated[bool | None, Option(help="Stop once the money left would gain under 1%. By default it does.")] = (
        None
    )


@with_flag_groups
def campaign(
    pool: PoolPath,
    flags: PoolFlags,
    terms: TermFlags,
    out: Annotated[Path, Option(help="The file to fill in: .csv, .tsv, .xlsx or .jsonl.")] = Path("batch.csv"),
    model_out: Annotated[Path, Option(metavar="FOLDER", help="Where the model goes at the end.")] = Path("model"),
    release: Annotated[bool, Option("--release", help="Offer the items of unanswered batches again.")] = False,
    who: Who = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Spend a budget across a pool's tasks. Run it after each `record`, for the next batch or the final model."""
    step = flags.open(pool, who=who, device=device).campaign(**vars(terms), release=release, out=out)
    if step.model:
        step.model.save(model_out)
    if json:
        ids, model = list(map(str, step.batch["id"])), step.model and model_out
        facts = {name: getattr(step, name) for name in ("pending", "paused", "unused", "promises", "money", "labels")}
        return print_json({"ids": ids, "model": model, **facts})
    print(step)
    if step.model:
        print(f"Saved the model to {model_out}.")
    elif not step.pending:
        print(f"Wrote {len(step.batch):,} items to {out}. Fill it in, record it, and run campaign again.")


COMMANDS = (plan, grid, campaign)
