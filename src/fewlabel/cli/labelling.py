"""select, record, predict, status and export."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fewlabel.cli.flags import Device, Json, PoolFlags, Seed, with_flag_groups
from fewlabel.cli.output import print_json
from fewlabel.errors import FewlabelError, listing

if TYPE_CHECKING:
    from fewlabel.labelling.project import Project

Pool = Annotated[Path, Argument(help="The items: a table, or a folder of images.")]
Who = Annotated[str | None, Option(metavar="NAME", help="Who is labelling. By default your login name.")]


@with_flag_groups
def select(
    pool: Pool,
    flags: PoolFlags,
    n: Annotated[int, Option("-n", min=0, help="How many items, for each task.")] = 10,
    out: Annotated[
        Path, Option(help="The file to fill in: .csv, .tsv, .xlsx or .jsonl; or .json for Label Studio.")
    ] = Path("batch.csv"),
    strategy: Annotated[str, Option(help="auto, random, entropy, or another strategy's name.")] = "auto",
    audit: Annotated[int, Option(min=0, help="Mix in this many random items, for status to estimate accuracy.")] = 0,
    find: Annotated[str | None, Option(metavar="CLASS", help="Ask for the likeliest members of this class.")] = None,
    example: Annotated[list[str] | None, Option(help="A text or image like those to find. May be repeated.")] = None,
    release: Annotated[bool, Option("--release", help="Offer the items of unanswered batches again.")] = False,
    who: Who = None,
    seed: Seed = 0,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Write the items most worth labelling to a file."""
    if n + audit == 0:
        raise FewlabelError("Ask for at least one item, with -n or --audit.")
    project = flags.open(pool)
    from fewlabel.labelling import selecting

    request = selecting.Request(n, who or getpass.getuser(), strategy, audit, find, example or (), release, seed)
    ids = selecting.select(project, request, out, device)
    earlier = len(project.state.pending) - len(ids)
    if json:
        return print_json({"out": out, "ids": ids, "pending_before": earlier})
    print(f"Wrote {len(ids)} items to {out}.", next_step(project, out))
    if earlier:
        print(f"{earlier} items of earlier batches are still unanswered; --release offers them again.")


def next_step(project: "Project", batch: Path) -> str:
    from fewlabel.labelling.batches import IMAGES
    from fewlabel.labelling.label_studio.tasks import config_path, is_tasks_file

    if not is_tasks_file(batch):
        return "Fill in its label column (? skips an item), then record it."
    steps = f"Import it into a Label Studio project with the config in {config_path(batch)}, then record the export."
    if "image" in project.data.inputs.schema.values():
        root = batch.parent.resolve()
        steps += (
            "\nFor the images, start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and "
            f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}, and add {root / IMAGES} "
            "to the project as a Local Files source, without syncing it."
        )
    return steps


@with_flag_groups
def record(
    pool: Pool,
    batch: Annotated[Path, Argument(help="A file with the columns id and label, or a Label Studio export.")],
    flags: PoolFlags,
    who: Who = None,
    json: Json = False,
) -> None:
    """Take in a filled-in batch: all of it, or none if a row is wrong."""
    from fewlabel.labelling import recording

    done = recording.record(flags.open(pool), batch, who or getpass.getuser())
    if json:
        return print_json(done)
    counts = {
        "corrected": done.corrected,
        "already recorded": done.unchanged,
        "skipped": done.skipped,
        "left empty and back in the pool": done.released,
    }
    others = "".join(f", {count} {what}" for what, count in counts.items() if count)
    print(f"Recorded {done.labelled} new labels{others}. There are {done.total:,} in all.")
    if done.new_classes:
        print(f"New classes: {listing((repr(name) if ',' in name else name for name in done.new_classes), 20)}.")
    if done.disagreements:
        print(f"Annotators disagree on {len(done.disagreements)} of the items:")
    for dispute in done.disagreements:
        votes = ", ".join(f"{count} for {label}" for label, count in dispute.votes.items())
        print(f"  {dispute.id}: {votes};", "a tie, not recorded" if dispute.label is None else f"took {dispute.label}")
    if done.missing:
        print(f"Not in this export, and still pending: {done.missing}. Only the JSON export tells of skips.")


@with_flag_groups
def predict(
    pool: Pool,
    flags: PoolFlags,
    items: Annotated[Path | None, Option(help="Predict for these items instead of the pool's.")] = None,
    out: Annotated[Path, Option(help=".csv, .tsv, .xlsx or .jsonl.")] = Path("predictions.csv"),
    rank: Annotated[str | None, Option(metavar="CLASS", help="Sort by the probability of this class.")] = None,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="The probability that a label, or the --rank class, needs.")
    ] = None,
    none_of_these: Annotated[bool, Option("--none-of-these", help="Say so of items unlike any class.")] = False,
    seed: Seed = 0,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Write a label and a confidence for every item."""
    from fewlabel.data.writing import write_table
    from fewlabel.labelling.recording import refuse_to_lose_labels

    project = flags.open(pool)
    refuse_to_lose_labels(project, out, ours="")
    if items and out.exists() and items.exists() and out.samefile(items):
        raise FewlabelError(f"Writing {out} would overwrite the items. Name another file with --out.")
    from fewlabel.labelling.predicting import Decision, prediction_table

    header, rows = prediction_table(project, items, Decision(rank, threshold, none_of_these), device)
    write_table(out, header, rows)
    predicted = sum(row[header.index("source")] == "predicted" for row in rows)
    if json:
        return print_json({"out": out, "items": len(rows), "predicted": predicted})
    empty = sum(row[header.index("label")] is None for row in rows)
    said = (
        f"Wrote {len(rows):,} items to {out}, with {predicted:,} predictions from {len(project.state.labels):,} labels."
    )
    print(said + f" {empty:,} are left empty." * bool(empty))


@with_flag_groups
def status(pool: Pool, flags: PoolFlags, seed: Seed = 0, device: Device = "cpu", json: Json = False) -> None:
    """Show each task's progress, its estimated accuracy, labels that look wrong, and whether to stop."""
    project = flags.open(pool)
    from fewlabel.cli.status import print_status
    from fewlabel.labelling.status import status as status_of

    tasks = status_of(project, device)
    if json:
        return print_json({"labelled": sum(task.labelled for task in tasks), "tasks": tasks})
    print_status(tasks)


@with_flag_groups
def export(
    pool: Pool,
    flags: PoolFlags,
    out: Annotated[Path | None, Option(help="Where the labels go. By default labels.csv.")] = None,
    history: Annotated[bool, Option("--history", help="Write every event, not just the current labels.")] = False,
    predictor: Annotated[Path | None, Option(metavar="FOLDER", help="Save the predictor, for fewlabel.load.")] = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Write the labels to a file, or the predictor to a folder."""
    from fewlabel.data.writing import write_table
    from fewlabel.labelling import exporting
    from fewlabel.labelling.recording import refuse_to_lose_labels

    project, written = flags.open(pool), []
    if out or history or not predictor:
        out = out or Path("history.csv" if history else "labels.csv")
        refuse_to_lose_labels(project, out, ours="action" if history else "labelled_at")
        header, rows = (exporting.history_table if history else exporting.label_table)(project)
        write_table(out, header, rows)
        written.append((f"{len(rows):,} {'events' if history else 'labels'}", out))
    if predictor:
        from fewlabel.labelling.modelling import save_predictors

        places = save_predictors(project, predictor, device)
        written += [("the predictor" + (f" for {task}" if task else ""), place) for task, place in places.items()]
    if json:
        return print_json({"written": [place for _, place in written]})
    for what, place in written:
        print(f"Wrote {what} to {place}.")
