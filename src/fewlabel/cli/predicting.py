"""predict, export and serve."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewlabel.cli.flags import Device, EncodingPoolFlags, Json, Seed, with_flag_groups
from fewlabel.cli.labelling import PoolPath
from fewlabel.cli.output import print_json
from fewlabel.errors import FewlabelError


@with_flag_groups
def predict(
    pool: PoolPath,
    flags: EncodingPoolFlags,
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
    made = project.write_predictions(out, items, rank=rank, threshold=threshold, none_of_these=none_of_these)
    if json:
        return print_json({"out": out, **vars(made)})
    said = f"Wrote {made.items:,} items to {out}, with {made.predicted:,} predictions from {made.labels:,} labels."
    print(said + f" {made.empty:,} are left empty." * bool(made.empty))


@with_flag_groups
def export(
    pool: PoolPath,
    flags: EncodingPoolFlags,
    out: Annotated[Path | None, Option(help="Where the labels go. By default labels.csv.")] = None,
    history: Annotated[bool, Option("--history", help="Write every event, not just the current labels.")] = False,
    predictor: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save the predictor, for fewlabel.load and serve.")
    ] = None,
    onnx: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write a predictor that needs neither fewlabel nor torch.")
    ] = None,
    items: Annotated[
        Path | None, Option(help="Measure the agreement of --onnx on these. By default on the unlabelled items.")
    ] = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Write the labels to a file, or the predictor to a folder."""
    if items and not onnx:
        raise FewlabelError("--items is for measuring the agreement of an ONNX predictor. Add --onnx FOLDER.")
    if onnx and predictor and onnx.resolve() == predictor.resolve():
        raise FewlabelError("--onnx and --predictor name the same folder. Give each its own.")
    project, written = flags.open(pool, device=device), dict[Path, str]()
    # What is likeliest to fail comes first, so that its failure writes nothing.
    exported = project.export_onnx(onnx, items) if onnx else None
    made = project.predictor() if predictor else None
    if out or history or not (predictor or onnx):
        out = out or Path("history.csv" if history else "labels.csv")
        count = len(project.export(out, history=history))
        written[out] = f"Wrote {count:,} {'events' if history else 'labels'} to {out}."
    if predictor and made:
        made.save(predictor)
        written[predictor] = f"Wrote the predictor to {predictor}."
    if exported:
        written[exported.folder] = str(exported)
    if json:
        return print_json({"written": list(written)} | ({"onnx": exported} if exported else {}))
    print(*written.values(), sep="\n")


def serve(
    predictor: Annotated[Path, Argument(help="A folder from `fewlabel export --predictor`.")],
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8418,
    host: Annotated[str, Option(help="The address to listen on. Any other needs a token.")] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="FEWLABEL_TOKEN", help="A secret that requests must carry.")] = None,
    encoder: Annotated[str | None, Option(metavar="NAME", help="Where its encoder is, if that has moved.")] = None,
    device: Device = "cpu",
) -> None:
    """Answer batches of items over HTTP."""
    from fewlabel.serving import server

    def ready(link: str) -> None:
        print(f"POST items to /predict. The docs are at {link} and Ctrl+C stops.", flush=True)

    server.serve(predictor, host, port, token, encoder, device, ready)
