"""Banking77 and CLINC150, as tables with `text`, `label` and the authors' `split` of the rows."""

import json
from pathlib import Path

import pandas as pd

from fewlabel.data.public.downloads import download
from fewlabel.data.tables import read_table


def banking77(folder: Path) -> pd.DataFrame:
    if (own := folder / "banking77.csv").exists():
        return read_table(own).frame
    parts = [
        read_table(download(f"banking77/{split}.csv", folder)).frame.assign(split=split) for split in ("train", "test")
    ]
    return pd.concat(parts, ignore_index=True).rename(columns={"category": "label"})


def clinc150(folder: Path) -> pd.DataFrame:
    if (own := folder / "clinc150.csv").exists():
        return read_table(own).frame
    splits, domains = (
        json.loads(download(f"clinc150/{name}.json", folder).read_bytes()) for name in ("data_full", "domains")
    )
    domain_of = {intent: domain for domain, intents in domains.items() for intent in intents}
    rows = [
        (text, label, domain_of.get(label, "oos"), split.removeprefix("oos_"))
        for split, pairs in splits.items()
        for text, label in pairs
    ]
    return pd.DataFrame(rows, columns=["text", "label", "domain", "split"])
