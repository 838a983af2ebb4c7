"""The CPU time and peak memory of a new Python process, on Linux."""

import compileall
import subprocess
import sys
from typing import NamedTuple

import fewlabel

compileall.compile_dir(fewlabel.__path__[0], quiet=1)  # as pip does when it installs

# A process inherits its parent's peak, so a small one stands between the benchmark and what it measures.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9)
"""


class Run(NamedTuple):
    seconds: float
    gigabytes: float


def _run(*arguments):
    done = subprocess.run([sys.executable, "-c", MEASURE, sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Run(*map(float, done.stdout.split()))


def run_python(code):
    return _run("-c", code)


def run_command(line):
    return _run("-m", "fewlabel", *line.split())
