"""The built wheel, used from outside the checkout. Its dependencies come from this environment."""

import os
import re
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--target", folder / "site"]
    subprocess.run([*pip, *folder.glob("*.whl")], check=True)
    return folder / "site"


@pytest.fixture
def command(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert os.fsencode(site) in subprocess.check_output(
        [sys.executable, "-c", "import fewlabel; print(fewlabel.__file__)"]
    )
    return [sys.executable, site / "bin" / "fewlabel"]


def test_it_has_the_policy_and_the_reports_template(command):
    Path("pool.csv").write_text("a,label\n" + "".join(f"{n},{'xy'[n > 20]}\n" for n in range(40)))
    evaluate = "evaluate pool.csv --labels 4 --strategies auto --episodes 2 --report report.html"
    assert "auto" in subprocess.check_output([*command, *evaluate.split()], text=True)
    assert Path("report.html").stat().st_size > 10_000


def test_it_serves_every_file_of_the_page(command):
    Path("pool.csv").write_text("a\n1\n2\n")
    arguments = [*command, "label", "pool.csv", "--no-browser", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            connection = HTTPConnection(
                "127.0.0.1", int(re.search(r":(\d+)/", server.stdout.readline())[1]), timeout=60
            )
            for file in (ROOT / "src/fewlabel/web/static").iterdir():
                connection.request("GET", f"/{file.name}")
                assert connection.getresponse().read() == file.read_bytes()
        finally:
            server.kill()


def test_a_missing_extra_names_its_install_command(monkeypatch):
    from fewlabel import FewlabelError
    from fewlabel.sweeps.engine import Sweep

    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(FewlabelError, match=r'pip install "fewlabel\[dask\]"'):
        Sweep(scheduler="tcp://127.0.0.1:1").map(abs, [1], "")
