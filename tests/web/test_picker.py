"""The picker's state machine, without a browser."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from fewlabel.web.app import STATIC


@pytest.fixture
def run_property(tmp_path):
    """Runs picker_property.js beside a copy of the page's scripts, in which one text may be replaced."""
    if not (node := shutil.which("node")):
        pytest.skip("install Node.js 20 or later")

    def run(file="hand.js", old="", new=""):
        folder = shutil.copytree(STATIC, tmp_path / "static")
        (folder / "package.json").write_text('{"type": "module"}')
        (folder / file).write_text((folder / file).read_text("utf-8").replace(old, new), "utf-8")
        script = shutil.copy(Path(__file__).with_name("picker_property.js"), folder)
        return subprocess.run([node, script], capture_output=True, text=True)

    return run


def test_what_is_stored_is_what_was_on_show_whatever_arrives(run_property):
    done = run_property()
    assert done.returncode == 0, done.stderr
    happened = json.loads(done.stdout)
    arrivals = [f"{what} while typing" for what in ("suggestion", "another's answer", "class", "merge")]
    answers = ["classes by key", "classes by enter", "classes by click", "tags by enter", "number by enter"]
    assert min(happened[what] for what in arrivals + answers) > 20


@pytest.mark.parametrize(
    "fault",
    [
        ("hand.js", "item.id === onShow", "false"),
        ("picker-state.js", "withClasses(state.offer, names)", "withClasses(offer, names)"),
        ("picker-state.js", "confirmed(state.ticks.toSorted())", "confirmed(offer.ticks.toSorted())"),
    ],
    ids=["another's answer takes the item away", "a late suggestion is let in", "the model's ticks are stored"],
)
def test_the_property_finds_a_planted_fault(run_property, fault):
    assert "AssertionError" in run_property(*fault).stderr
