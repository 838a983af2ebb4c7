"""What a command need not wait for."""

import subprocess
import sys

import pandas as pd
import pytest

from fewlabel.encoders import samples

RUN = """
import sys
from fewlabel.cli import main
for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as stop:
        assert not stop.code
print("loaded", *sorted({"torch", "transformers", "onnxruntime"} & sys.modules.keys()))
"""


def loaded_by(*commands):
    done = subprocess.run([sys.executable, "-c", RUN, *commands], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.rpartition("loaded")[2].split()


@pytest.fixture(autouse=True)
def pool():
    pd.DataFrame({"id": range(40), "text": samples.TEXTS}).to_csv("pool.csv", index=False)
    pd.DataFrame({"id": range(6), "label": ["a", "b"] * 3}).to_csv("batch.csv", index=False)


def test_recording_loads_no_torch_even_as_the_first_command(tiny_encoders):
    named = f"record pool.csv batch.csv --store other.db --encoder {tiny_encoders.text}"
    assert loaded_by("record pool.csv batch.csv", "export pool.csv", named) == []


def test_a_run_whose_vectors_are_cached_loads_no_encoder(tiny_encoders, cli):
    cli(f"record pool.csv batch.csv --encoder {tiny_encoders.text}")
    cli("predict pool.csv")
    commands = ["select pool.csv --out next.csv", "status pool.csv", "predict pool.csv --items pool.csv"]
    assert loaded_by(*commands, "export pool.csv --predictor saved") == ["torch"]
