import os
import subprocess
import sys

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import fewlabel
from fewlabel.threads import one_blas_thread

# In a process of its own, because MKL remembers that its threads were set. Its batched LU broke past 150 rows.
SCRIPT = """
import numpy as np, torch, fewlabel
rng = np.random.default_rng(0)
y = np.arange(260) % 3
x = rng.normal(size=(3, 8))[y] + rng.normal(size=(260, 8))
classes = fewlabel.Dataset(x, y, task=np.zeros(260), kind="classes")
numbers = fewlabel.linear_tasks(4, 30, mean=0.5)
for threads in (1, 2):
    torch.set_num_threads(threads)
    [score] = fewlabel.evaluate(classes, labels=[170], strategies=["random"], episodes=2).scores
    model = fewlabel.train(numbers, "ridge", validation=0)
    prediction = fewlabel.ActiveTask(numbers.take(np.arange(30)), model).predictor().predict(numbers.x[-3:])
    print(score.value, *prediction, flush=True)
"""


def test_results_are_the_same_on_one_thread_and_on_two():
    calm = os.environ | {"OMP_WAIT_POLICY": "PASSIVE"}  # threads that spin are very slow on a busy machine
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, env=calm, timeout=120)
    assert done.returncode == 0, done.stderr[-2000:]
    one, two = np.loadtxt(done.stdout.splitlines())
    assert one[0] > 0.8
    np.testing.assert_allclose(two, one, atol=0.002)


def test_the_users_own_limit_on_threads_comes_back_when_the_last_fit_ends():
    def limits():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    task = fewlabel.ActiveTask(np.eye(5), kind="number")
    task.tell({0: 1.0, 1: 2.0})
    with threadpool_limits(2, "blas"):
        with one_blas_thread:
            task.ask(1)
            assert limits() == {1}
        assert limits() == {2}
