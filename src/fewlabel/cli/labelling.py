"""select, record, status, guess and carry-over."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewlabel.cli.flags import Device, EncodingPoolFlags, Json, PoolFlags, Seed, with_flag_groups
from fewlabel.cli.output import print_json, print_table

PoolPath = Annotated[Path, Argument(help="The items: a table, or a folder of images.")]
Who = Annotated[str | None, Option(metavar="NAME", help="Who is labelling. By default your login name.")]


@with_flag_groups
def select(
    pool: PoolPath,
    flags: EncodingPoolFlags,
    n: Annotated[int, Option("-n", min=0, help="How many items, for each task.")] = 10,
    total: Annotated[
        int | None, Option(min=0, help="How many items in all, from the tasks where they help most.")
    ] = None,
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
    project = flags.open(pool, who=who, seed=seed, device=device)
    batch = project.select(
        n, total=total, strategy=strategy, audit=audit, find=find, examples=example or (), release=release, out=out
    )
    earlier = len(project.pending()) - len(batch)
    if json:
        return print_json({"out": out, "ids": list(map(str, batch["id"])), "pending_before": earlier})
    print(f"Wrote {len(batch)} items to {out}.", _next_step(out))
    if earlier:
        print(f"{earlier} items of earlier batches are still unanswered; --release offers them again.")


def _next_step(batch: Path) -> str:
    from fewlabel.exchange.item_tables import IMAGES
    from fewlabel.exchange.label_studio.tasks import config_path, is_tasks_file, shows_images

    if not is_tasks_file(batch):
        return "Fill in its label column (? skips an item), then record it."
    steps = f"Import it into a Label Studio project with the config in {config_path(batch)}, then record the export."
    if shows_images(batch):
        root = batch.parent.resolve()
        steps += (
            "\nFor the images, start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and "
            f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}, and add {root / IMAGES} "
            "to the project as a Local Files source, without syncing it."
        )
    return steps


@with_flag_groups
def record(
    pool: PoolPath,
    batch: Annotated[Path, Argument(help="A file with the columns id and label, or a Label Studio export.")],
    flags: PoolFlags,
    who: Who = None,
    json: Json = False,
) -> None:
    """Take in a filled-in batch: all of it, or none if a row is wrong."""
    (print_json if json else print)(flags.open(pool, who=who).record(batch))


@with_flag_groups
def status(
    pool: PoolPath, flags: EncodingPoolFlags, seed: Seed = 0, device: Device = "cpu", json: Json = False
) -> None:
    """Show each task's progress, its estimated accuracy, labels that look wrong, and whether to stop."""
    (print_json if json else print)(flags.open(pool, seed=seed, device=device).status())


@with_flag_groups
def guess(
    pool: PoolPath,
    flags: PoolFlags,
    llm: Annotated[str, Option(metavar="URL", help="An OpenAI-compatible server. Its key goes in OPENAI_API_KEY.")],
    llm_model: Annotated[str, Option(metavar="NAME", help="The model's name there.")],
    n: Annotated[int, Option("-n", min=1, help="How many items it should have answered in the end.")] = 100,
    parallel: Annotated[int, Option(min=1, help="The most requests that are out at once.")] = 16,
    timeout: Annotated[float, Option(metavar="SECONDS", help="How long to wait for an answer.")] = 600,
    prompt_tokens: Annotated[int, Option(help="The budget of one request, with its examples.")] = 3000,
    seed: Seed = 0,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Ask a language model for guesses. This sends items, the class list and some labels to that server."""
    project = flags.open(pool, seed=seed, device=device)
    made = project.guess(llm, llm_model, n, parallel=parallel, timeout=timeout, prompt_tokens=prompt_tokens)
    (print_json if json else print)(made)


@with_flag_groups
def carry_over(
    pool: PoolPath,
    flags: PoolFlags,
    ids: Annotated[list[str] | None, Argument(help="The edited items whose labels to carry over.")] = None,
    every: Annotated[bool, Option("--all", help="Carry over the labels of all of them.")] = False,
    who: Who = None,
    json: Json = False,
) -> None:
    """List the labelled items that were edited in the pool, or carry their labels over to them."""
    project, is_chosen = flags.open(pool, who=who), bool(every or ids)
    edits = project.carry_over(None if every else ids) if is_chosen else project.edited()
    if json:
        return print_json({"carried" if is_chosen else "edited": edits.to_dict("records")})
    if edits.empty:
        return print("No labelled item seems to have been edited.")
    print_table(["Id", "New id", "Label", "Was", "Now"], edits.to_numpy().tolist())
    print(f"\nCarried over {len(edits):,} labels." if is_chosen else "\nTo carry labels over, add their ids, or --all.")
