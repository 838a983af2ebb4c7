"""predict and export."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fewlabel.cli.flags import Device, Json, PoolFlags, Seed, with_flag_groups
from fewlabel.cli.labelling import PoolPath
from fewlabel.cli.output import print_json


@with_flag_groups
def predict(
    pool: PoolPath,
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
    project = flags.open(pool, seed=seed, device=device)
    table = project.predict(items, rank=rank, threshold=threshold, none_of_these=none_of_these, out=out)
    predicted, empty = int(table["source"].eq("predicted").sum()), table["label"].isna().sum()
    if json:
        return print_json({"out": out, "items": len(table), "predicted": predicted})
    said = f"Wrote {len(table):,} items to {out}, with {predicted:,} predictions from {table.attrs['labels']:,} labels."
    print(said + f" {empty:,} are left empty." * bool(empty))


@with_flag_groups
def export(
    pool: PoolPath,
    flags: PoolFlags,
    out: Annotated[Path | None, Option(help="Where the labels go. By default labels.csv.")] = None,
    history: Annotated[bool, Option("--history", help="Write every event, not just the current labels.")] = False,
    predictor: Annotated[Path | None, Option(metavar="FOLDER", help="Save the predictor, for fewlabel.load.")] = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Write the labels to a file, or the predictor to a folder."""
    project, written = flags.open(pool, device=device), {}
    made = project.predictor() if predictor else None  # first, so that its failure writes nothing
    if out or history or not predictor:
        out = out or Path("history.csv" if history else "labels.csv")
        written[out] = f"{len(project.export(out, history=history)):,} {'events' if history else 'labels'}"
    if predictor and made:
        made.save(predictor)
        written[predictor] = "the predictor"
    if json:
        return print_json({"written": list(written)})
    for place, what in written.items():
        print(f"Wrote {what} to {place}.")
