import numpy as np
import pandas as pd
import pytest

import fewlabel

TOPICS = {"card": "my card is lost", "refund": "please refund the order", "login": "cannot log in today"}


@pytest.fixture
def table():
    """Makes rows with every type of column, gaps, and a label of each kind."""

    def make(size=150, seed=0):
        rng = np.random.default_rng(seed)
        weight, colour = rng.lognormal(size=size).round(3), rng.choice(["red", "Green", "blue"], size)
        day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, size), "D")
        inputs = {"weight": weight, "age": np.where(rng.random(size) < 0.1, np.nan, rng.normal(40, 9, size).round())}
        return pd.DataFrame(inputs).assign(
            colour=colour,
            day=day.strftime("%Y-%m-%d"),
            shop=rng.choice(["north", "south", "east"], size),
            classes=np.where(weight > 1.5, "heavy", np.where(colour == "red", "red", "plain")),
            number=(weight * (1 + (colour == "red")) * rng.lognormal(0, 0.1, size)).round(2) + 0.5,
            tags=[
                "; ".join(["heavy"] * int(w > 1.2) + ["red"] * int(c == "red")) or "none"
                for w, c in zip(weight, colour, strict=True)
            ],
        )

    return make


@pytest.fixture
def project(table):
    """Makes a project of pool.csv, whose first rows have labels of this kind."""

    def make(kind="classes", labelled=60, rows=None, **options):
        rows = table() if rows is None else rows
        pool = rows.drop(columns=["classes", "number", "tags"]).assign(label=rows[kind][:labelled])
        pool.to_csv("pool.csv", index=False)
        return fewlabel.Project("pool.csv", kind=kind, **options)

    return make


@pytest.fixture
def tickets():
    """Writes tickets.csv, of which the first are labelled, and gives its texts."""

    def write(size=45, labelled=15):
        topics = [list(TOPICS)[n % 3] for n in range(size)]
        texts = [f"{TOPICS[topic]} number {n}" for n, topic in enumerate(topics)]
        pd.DataFrame({"text": texts}).assign(label=pd.Series(topics[:labelled])).to_csv("tickets.csv", index=False)
        return texts

    return write
