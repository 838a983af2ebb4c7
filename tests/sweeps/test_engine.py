import os
import signal
import time
from functools import partial
from pathlib import Path

import pytest

import fewlabel
from fewlabel import FewlabelError
from fewlabel.sweeps.engine import Sweep, fingerprint


def search(learner="maml", **where):
    options = {"steps": 3, "backbone": "mlp"} if learner == "maml" else {}
    data = fewlabel.linear_tasks(16, 12)
    return fewlabel.grid(data, 48, new_task_labels=3, learner=learner, repeats=6, **options, **where)


def noted_square(log, number):
    with log.open("a") as file:
        file.write(f"{number} ")
    if number == 3 and not Path("mended").exists():
        raise KeyboardInterrupt
    return number**2


def test_a_rerun_resumes_and_mends_a_damaged_cell():
    sweep, square = Sweep(cache="cache"), partial(noted_square, Path("log"))
    with pytest.raises(KeyboardInterrupt):
        sweep.map(square, range(5), "")
    Path("mended").touch()
    assert sweep.map(square, range(5), "") == [0, 1, 4, 9, 16] and Path("log").read_text() == "0 1 2 3 3 4 "
    next(Path("cache").iterdir()).write_text("{")
    assert sweep.map(square, range(5), "") == [0, 1, 4, 9, 16] and len(Path("log").read_text().split()) == 7


def test_the_cache_tells_functions_apart_by_code_and_closure():
    def scaled(factor):
        return lambda x: factor * x

    functions = [scaled(1), scaled(2), lambda x: x + 1, lambda x: x + 2, partial(scaled, 3), partial(scaled, 4)]
    assert len(set(map(fingerprint, functions))) == 6 and fingerprint(scaled(1)) == fingerprint(scaled(1))


def test_processes_give_the_same_numbers():
    assert search(jobs=2) == search()


def test_a_dask_cluster_gives_the_same_numbers_also_when_a_worker_is_killed(tmp_path):
    from distributed import LocalCluster

    def fit(tasks):
        if os.getpid() != here and not killed.exists():
            killed.touch()
            time.sleep(0.5)
            os.kill(os.getpid(), signal.SIGKILL)
        return fewlabel.LinearMAML()(tasks)

    here, killed = os.getpid(), tmp_path / "killed"
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert search(fit, scheduler=cluster.scheduler_address) == search(fit) and killed.exists()
        assert search(scheduler=cluster.scheduler_address) == search()


def test_a_bad_address_is_named():
    with pytest.raises(FewlabelError, match="No Dask scheduler answers at nonsense://"):
        Sweep(scheduler="nonsense://").map(abs, [1], "")
