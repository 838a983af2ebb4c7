"""The docs' examples run, and their flags and links exist."""

import itertools
import re
import shlex
import socket
from pathlib import Path

import pandas as pd
import pytest
import typer
import uvicorn

import fewlabel
from fewlabel.cli import app
from fewlabel.data.tables import read_table
from fewlabel.data.writing import write_table
from fewlabel.encoders.defaults import DEFAULT_ENCODERS
from fewlabel.learners import LEARNERS
from fewlabel.models.heads import HEADS
from fewlabel.selection.strategies import STRATEGIES

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]}
GUIDES = sorted({page.name for page in ROOT.glob("docs/guides/*.md")} - {"notebook.md", "team.md"})


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.S)


def commands(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("fewlabel ")]


@pytest.fixture
def files(tiny_encoders, write_images, blobs, monkeypatch):
    """The files that the examples speak of, with small encoders and a server that returns at once."""
    for modality in DEFAULT_ENCODERS:
        monkeypatch.setitem(DEFAULT_ENCODERS, modality, getattr(tiny_encoders, modality))
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    monkeypatch.setattr("webbrowser.open", lambda _: None)
    tickets = [[f"my card number {n} is lost again", ("app", "email")[n % 3 > 0]] for n in range(90)]
    for name in ("tickets.csv", "tickets.xlsx", "next_week.csv"):
        write_table(name, ["message", "channel"], tickets)
    write_table("houses.csv", ["area", "rooms"], [[50 + n * 7 % 90, 1 + n % 5] for n in range(60)])
    Path("grades.txt").write_text("poor\nfair\ngood")
    write_table(
        "routed.csv", ["message", "old_queue"], [[f"card {n} is lost again, I think", "AB"[n % 2]] for n in range(40)]
    )
    for name in ("photos", "new_photos"):
        write_images(name, *(f"{n}.png" for n in range(30)))
    for seed, name in enumerate(("pilot.csv", "later.csv")):
        data = fewlabel.linear_tasks(8, 12, inputs=2, mean=0.5, seed=seed)
        table = pd.DataFrame(data.x, columns=["a", "b"]).assign(patient=data.task + 8 * seed, score=data.y)
        table.to_csv(name, index=False)
    for name in ("earlier.csv", "labelled.csv"):
        data = blobs(classes=10, seed=len(name))
        pd.DataFrame(data.x).add_prefix("x").assign(label=data.y + name[0]).to_csv(name, index=False)


def write_public_set(path):
    """In place of the public set, a small one with its columns, of which the guides take a part."""
    rows = range(2000)
    table = pd.DataFrame({"text": [f"{'ab'[n % 3 > 0] * 9} is the word of item {n}" for n in rows]})
    table["label"] = ["card_arrival" if n % 3 else "failed_transfer" for n in rows]
    table["domain"] = ["travel" if n % 3 else "banking" for n in rows]
    table.assign(split=["train" if n % 7 else "test" for n in rows]).to_csv(path, index=False)


def fill(batch):
    table = read_table(batch)
    labels = (200, 340, 410) if table.find("area") else ("scratch", "fraud")
    write_table(batch, ["id", "label"], list(zip(table.frame["id"], itertools.cycle(labels))))


def run(page, cli):
    """Plays the person too, who fills in batches and answers on the page."""
    for words in commands(page):
        if words[0] in ("guess", "fetch"):  # their own tests have a server
            continue
        if words[0] == "record":
            fill(words[2])
        assert cli(*map(Path, words)).out
        if words[0] == "label":
            cli("select", words[1], "--out page.csv")
            fill("page.csv")
            cli("record", words[1], "page.csv")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page != "extending.md"])
def test_python_examples(page, files, capsys):
    names = {}
    for words in commands(page):
        if words[0] == "fetch":
            write_public_set(words[-1])
    for code in blocks(page, "python"):
        exec(code, names)
        assert capsys.readouterr().out


@pytest.mark.parametrize("page", ["README.md", "labelling.md", "shipping.md", *GUIDES])
def test_command_examples(page, files, cli):
    run(page, cli)


def test_the_guide_for_a_team(files, cli, monkeypatch):
    monkeypatch.setenv("FEWLABEL_TOKEN", "a-token-of-some-length")
    monkeypatch.setattr("fewlabel.web.server.listen", lambda *_: socket.create_server(("127.0.0.1", 0)))
    Path("guidelines.txt").write_text("A card that is gone is fraud.")
    Path("classes.txt").write_text("scratch: The card is damaged\nfraud: Someone else has used it")
    run("team.md", cli)


def test_the_learner_and_the_strategy_of_the_guide_need_only_their_registry_lines(files, cli, monkeypatch):
    exec("\n".join(blocks("extending.md", "python")), defined := {})
    monkeypatch.setitem(LEARNERS, "matching", defined["Matching"])
    monkeypatch.setitem(STRATEGIES, "least-confident", defined["LeastConfident"])
    run("extending.md", cli)
    assert (
        fewlabel.evaluate("labelled.csv", "model", labels=[20], strategies=["least-confident"], episodes=5)
        .scores[0]
        .value
        > 0.7
    )
    assert "least-confident" in Path("both.html").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_flags_and_links_exist(page):
    known, text = typer.main.get_command(app).commands, PAGES[page].read_text("utf-8")
    for name, *words in commands(page):
        flags = {flag for parameter in known[name].params for flag in parameter.opts + parameter.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= flags
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_reference_names_everything():
    verbs = [
        f"Project.{name}" for name, member in vars(fewlabel.Project).items() if callable(member) and name[0] != "_"
    ]
    names = [*fewlabel.__all__, *verbs, *typer.main.get_command(app).commands, *STRATEGIES, *HEADS]
    assert set(names) <= set(re.findall(r"`([^`]+)`", PAGES["reference.md"].read_text("utf-8")))


def test_each_public_name_has_an_example_that_runs():
    """In its docstring, or else in a guide, where a small encoder stands in for the default one."""
    code = "".join(block for page in PAGES for block in blocks(page, "python"))
    assert [name for name in fewlabel.__all__ if ">>>" not in getattr(fewlabel, name).__doc__] == ["embed"]
    assert "fewlabel.embed(" in code
