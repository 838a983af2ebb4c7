"""reproduce and fetch."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewlabel.cli.flags import Device, Json, Seed
from fewlabel.cli.output import print_json, print_table
from fewlabel.errors import FewlabelError, require_choice
from fewlabel.progress import log

DataDir = Annotated[Path | None, Option(metavar="FOLDER", help="Holds the data sets. By default in the cache folder.")]


def reproduce(
    study: Annotated[str | None, Argument(help="A name from --list, or all.")] = None,
    scale: Annotated[str, Option(help="quick takes seconds, cpu minutes, and paper needs GPUs.")] = "cpu",
    data_dir: DataDir = None,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where figures, numbers and reports go.")] = Path("studies"),
    show_list: Annotated[bool, Option("--list", help="Show the studies.")] = False,
    jobs: Annotated[int, Option(help="Processes to run on.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Run an experiment of either paper, and say whether its claims hold. The same command resumes."""
    from fewlabel import studies

    if show_list:
        listed = [{"name": name, "about": known.about} for name, known in studies.STUDIES.items()]
        return print_json(listed) if json else print_table(["Study", "About"], [[*s.values()] for s in listed])
    if study is None:
        raise FewlabelError("Name a study, or all. `fewlabel reproduce --list` shows them.")
    claims = {}
    for name in studies.STUDIES if study == "all" else [study]:
        findings = studies.reproduce(
            name, scale, data_dir=data_dir, out=out, jobs=jobs, scheduler=scheduler, seed=seed, device=device
        )
        claims[name] = findings.claims
        if not json:
            print(f"\n{studies.STUDIES[name].about}")
            print_table(*findings.verdicts())
        log.info("Wrote %s", out / f"{name}.html")
    if json:
        print_json(claims)


def fetch(
    name: Annotated[str, Argument(help="banking77 or clinc150.")],
    out: Annotated[Path, Option(help="A new .csv, .tsv, .xlsx or .jsonl file.")],
    unlabelled: Annotated[bool, Option("--unlabelled", help="Leave the labels out, to try labelling.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Download a public set of texts to try fewlabel on."""
    from fewlabel.data.public import public_table
    from fewlabel.data.writing import write_table

    require_choice("set of texts", name, ["banking77", "clinc150"])
    if out.exists():
        raise FewlabelError(f"{out} exists, and may hold labels. Choose another --out.")
    table = public_table(name, data_dir).drop(columns=["label"] * unlabelled)
    write_table(out, list(table), table.to_numpy().tolist())
    print(f"Wrote {len(table):,} texts to {out}.")
