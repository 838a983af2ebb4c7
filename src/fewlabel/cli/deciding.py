"""estimate, target, review and explain."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewlabel.cli.flags import Device, EncodingPoolFlags, Json, Report, with_flag_groups
from fewlabel.cli.labelling import PoolPath
from fewlabel.cli.output import print_json, print_table, write_report
from fewlabel.errors import FewlabelError

ByClass = "CLASS=SHARE"


@with_flag_groups
def estimate(
    pool: PoolPath,
    flags: EncodingPoolFlags,
    by: Annotated[str | None, Option(metavar="COL", help="Group by this column. It need not be an input.")] = None,
    level: Annotated[float, Option(help="The probability that an interval holds.")] = 0.9,
    width: Annotated[float | None, Option(help="Say how many more labels make high - low this small.")] = None,
    items: Annotated[Path | None, Option(help="Estimate for these new items instead of the pool.")] = None,
    report: Report = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Show each class's share, or a number's mean, with an interval."""
    from fewlabel.review.tables import estimate_cells

    table = flags.open(pool, device=device).estimate(by, level=level, width=width, items=items)
    write_report(report, table, pool)
    if json:
        return print_json({"estimates": table.to_dict("records"), **table.attrs})
    print_table(*estimate_cells(table))
    print("", *table.attrs["notes"], sep="\n")


@with_flag_groups
def target(
    pool: PoolPath,
    flags: EncodingPoolFlags,
    recall: Annotated[list[str] | None, Option(metavar=ByClass, help="Catch this share, as in spam=0.95.")] = None,
    precision: Annotated[list[str] | None, Option(metavar=ByClass, help="Be right on this share of those.")] = None,
    accuracy: Annotated[float | None, Option(help="Be right on this share, and leave the rest to people.")] = None,
    level: Annotated[float | None, Option(help="The probability that it holds.", show_default="0.9")] = None,
    clear: Annotated[bool, Option("--clear", help="Forget the target.")] = False,
    report: Report = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Set the threshold that keeps a promise, and say what it costs. With no target, show the present one."""
    project, is_new = flags.open(pool, device=device), bool(recall or precision or accuracy is not None)
    if clear and is_new:
        raise FewlabelError("Give a target or --clear, and not both.")
    if level is not None and not is_new:
        raise FewlabelError("Give --level together with the target that it is for.")
    if clear or is_new:
        level = 0.9 if level is None else level
        made = project.target(recall=_by_class(recall), precision=_by_class(precision), accuracy=accuracy, level=level)
    else:
        made = project.status().promises
    write_report(report if made else None, made, pool)
    print_json({"promises": made}) if json else print(made)


def _by_class(pairs: list[str] | None) -> dict[str, float]:
    found = {}
    for pair in pairs or ():
        if not (parts := re.fullmatch(r"(.+)=\s*(\d*\.?\d+)(%?)", pair)):
            raise FewlabelError(f"Write a target as a class and a share, as in spam=0.95, and not as {pair!r}.")
        if parts[1] in found:
            raise FewlabelError(f"There are two targets for {parts[1]}. Please give one.")
        found[parts[1]] = float(parts[2]) / (100 if parts[3] else 1)
    return found


@with_flag_groups
def review(
    pool: PoolPath,
    flags: EncodingPoolFlags,
    n: Annotated[int | None, Option("-n", min=1, help="How many. By default all that are worth a look.")] = None,
    out: Annotated[Path, Option(help="The file to fill in: .csv, .tsv, .xlsx or .jsonl.")] = Path("review.csv"),
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Write the labels that look wrong, and those that people differ on, to a file."""
    found = flags.open(pool, device=device).suspects(n, out=out)
    if json:
        suspects = found[["id", "label", "likelier", "doubt"]].to_dict("records")
        return print_json({"out": out if suspects else None, "suspects": suspects, **found.attrs})
    if found.empty:
        return print("No label is in doubt.")
    print(f"Wrote {len(found):,} labels to {out}.", end=" ")
    print(f"Expect about {found.doubt.sum():.0f} wrong among them, and {found.attrs['wrong']:.0f} among all labels.")
    print("Fill in the label column of each row that you check, also where the label was right, then record it.")


@with_flag_groups
def explain(
    pool: PoolPath,
    ids: Annotated[list[str], Argument(help="The items' ids.")],
    flags: EncodingPoolFlags,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Show the labelled items, and the words or columns, that decided a prediction."""
    found = flags.open(pool, device=device).explain(ids)
    print_json({"explanations": found}) if json else print(found)
