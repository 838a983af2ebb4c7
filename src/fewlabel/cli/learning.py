"""train, train-policy and evaluate."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fewlabel
from fewlabel.cli.flags import (
    Columns,
    Device,
    EncoderName,
    HeadName,
    Json,
    ModelFolder,
    PolicyFolder,
    Report,
    Seed,
    with_flag_groups,
)
from fewlabel.cli.output import print_json, print_table, write_report
from fewlabel.errors import FewlabelError

Data = Annotated[Path, Argument(help="Labelled items: a table, or a folder of images.")]
LearnerName = Annotated[
    str | None,
    Option(
        help="hierarchical, protonet, maml, fomaml, protomaml or ridge. By default hierarchical where tasks share "
        "their classes or quantity, and else protonet."
    ),
]


def _episodes(help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Episodes")


def _training(help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Network and optimiser")


@dataclass
class TrainFlags:
    """A flag that is not given leaves the library's default."""

    backbone: Annotated[str | None, _training("linear (default), mlp or conv4.")] = None
    unfreeze: Annotated[int | None, _training("Fine-tune this many of the encoder's last layers.")] = None
    image_size: Annotated[int | None, _training("The side that images are resized to.")] = None
    augment: Annotated[str | None, _training("For pixels: any of shift,flip,turn, or none.")] = None
    standardize: Annotated[
        bool | None, _training("Scale inputs and numeric labels (default).", "--standardize/--no-standardize")
    ] = None
    inner_steps: Annotated[
        int | None, _training("MAML's steps on each task's context (1; 5 for an mlp on classes).")
    ] = None
    inner_lr: Annotated[float | None, _training("Their rate. By default the best of a grid.")] = None
    distance: Annotated[str | None, _training("ProtoNet's: squared (default) or euclidean.")] = None
    steps: Annotated[int | None, _training("At most this many optimiser steps (2000).")] = None
    tasks_per_step: Annotated[int | None, _training("Episodes in each step.")] = None
    lr: Annotated[float | None, _training("The optimiser's rate.")] = None
    optimizer: Annotated[str | None, _training("adam (default) or sgd.")] = None
    validation: Annotated[float | None, _training("The share of tasks or classes held out (0.2).")] = None
    validate_every: Annotated[int | None, _training("Steps between validations and checkpoints (100).")] = None
    patience: Annotated[int | None, _training("Stop after this many validations without gain (10).")] = None
    ways: Annotated[int | None, _episodes("Classes in an episode. By default a task's own, or 5.")] = None
    context_size: Annotated[int | None, _episodes("Labels that an episode adapts on.")] = None
    query_size: Annotated[int | None, _episodes("Labels that it is scored on.")] = None
    context_strategy: Annotated[str | None, _episodes("What picks the context (random).")] = None
    query_strategy: Annotated[str | None, _episodes("What picks the queries (random).")] = None
    query_sample: Annotated[int | None, _episodes("Pick each query from this many random candidates, such as 59.")] = (
        None
    )
    candidates: Annotated[int | None, _episodes("Items that a strategy chooses from (50 a class).")] = None
    balanced: Annotated[bool | None, _episodes("Equal numbers of each class (default).", "--balanced/--imbalanced")] = (
        None
    )
    disjoint: Annotated[bool | None, _episodes("Reuse no item until the others run out.", "--disjoint")] = None
    fixed_split: Annotated[bool | None, _episodes("A task's first rows are always its context.", "--fixed-split")] = (
        None
    )

    def options(self) -> dict[str, Any]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if self.augment is not None:
            given["augment"] = [name for name in _names(self.augment) if name != "none"]
        return given


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _trains_a_network(data: "fewlabel.Dataset", learner: str | None, options: dict[str, Any], resumes: bool) -> bool:
    """A network's flag asks for one even at its default value, and so does a run that was interrupted."""
    from fewlabel.training.hierarchical import OPTIONS, is_hierarchical
    from fewlabel.training.settings import Settings, trainable_kind
    from fewlabel.training.trainer import labelled_part

    if learner is None and (resumes or options.keys() - OPTIONS):
        return True
    data = labelled_part(data)
    return not is_hierarchical(Settings.of(options | {"learner": learner}), data, trainable_kind(data))


@with_flag_groups
def train(
    data: Data,
    columns: Columns,
    flags: TrainFlags,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the model goes.")] = Path("model"),
    learner: LearnerName = None,
    encoder: EncoderName = None,
    seed: Seed = 0,
    device: Device = "cpu",
    report: Report = None,
    json: Json = False,
) -> None:
    """Meta-train on earlier tasks. If it is interrupted, the same command resumes."""
    if out.is_file():
        raise FewlabelError(f"{out} is a file, and a model is a folder. Name another with --out.")
    checkpoint = out / "fewlabel-checkpoint"
    dataset = columns.read(data)
    options: dict[str, Any] = flags.options() | {"encoder": encoder, "device": device}
    if _trains_a_network(dataset, learner, options, checkpoint.exists()):
        options["checkpoint"] = checkpoint
    model = fewlabel.train(dataset, learner, seed=seed, **options)
    model.save(out)
    shutil.rmtree(checkpoint, ignore_errors=True)
    if json:
        print_json({"out": out, "learner": model.blueprint.learner, "history": model.history})
    else:
        print(f"Saved {model.blueprint.learner} to {out}. {model.history}")
    write_report(report, model, data)


@with_flag_groups
def train_policy(
    data: Annotated[list[Path], Argument(help="Labelled items with classes: one or more tables or folders.")],
    columns: Columns,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the policy goes.")] = Path("policy"),
    episodes: Annotated[int, Option(help="Problems to practise on in each round.")] = 300,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Don't start from the shipped policy.")] = False,
    encoder: EncoderName = None,
    seed: Seed = 0,
) -> None:
    """Fit the selection policy and its head to earlier tasks of your own."""
    sources = [columns.read(path) for path in data]
    fewlabel.train_policy(sources, episodes=episodes, from_scratch=from_scratch, encoder=encoder, seed=seed).save(out)
    print(f"Saved the policy to {out}. Compare it on other tasks with `fewlabel evaluate DATA --policy {out}`.")


@with_flag_groups
def evaluate(
    data: Data,
    columns: Columns,
    model: ModelFolder = None,
    labels: Annotated[str, Option(help="The budgets to score at.")] = "5,10,25",
    strategies: Annotated[str, Option(help="The strategies to compare.")] = "random,entropy,auto",
    episodes: Annotated[int | None, Option(help="More give narrower intervals (30; 100 with a network).")] = None,
    ways: Annotated[int | None, Option(help="Classes in an episode. By default a task's own, or 5.")] = None,
    balanced: Annotated[bool, Option("--balanced", help="Pools with equal numbers of each class.")] = False,
    batch: Annotated[int | None, Option(help="Items at a time (a fifth of the most; 1 with a network).")] = None,
    unknown_classes: Annotated[bool, Option("--unknown-classes", help="Withhold the class list.")] = False,
    head: HeadName = None,
    policy: PolicyFolder = None,
    encoder: EncoderName = None,
    seed: Seed = 0,
    device: Device = "cpu",
    report: Report = None,
    json: Json = False,
) -> None:
    """Replay labelling on labelled data, to see what each strategy saves."""
    if not all(budget.isdecimal() for budget in _names(labels)):
        raise FewlabelError(f"--labels takes whole numbers such as 5,10,25, not {labels!r}.")
    from fewlabel.models.loading import as_model
    from fewlabel.reports.tables import score_table

    trained = as_model(model, encoder)
    evaluation = fewlabel.evaluate(
        columns.read(data, trained),
        trained,
        labels=[int(budget) for budget in _names(labels)],
        strategies=_names(strategies),
        episodes=episodes,
        ways=ways,
        balanced=balanced,
        batch=batch,
        known_classes=not unknown_classes,
        head=head or "auto",
        policy=policy,
        encoder=encoder,
        seed=seed,
        device=device,
    )
    if json:
        print_json(evaluation)
    else:
        print_table(*score_table(evaluation))
        print(f"\n{evaluation.method}")
    write_report(report, evaluation, data)
