import warnings

import numpy as np
import pandas as pd

from fewlabel import read
from fewlabel.data.diagnostics import warn_about


def concerns(source, **layout):
    with warnings.catch_warnings(record=True, action="always") as caught:
        warn_about(read(source, **layout))
    return " ".join(str(warning.message) for warning in caught)


def test_ids_and_giveaways_draw_a_warning_and_honest_inputs_none():
    rng = np.random.default_rng(0)
    label = rng.choice(["yes", "no"], 60)
    frame = pd.DataFrame({"row": range(60), "outcome": label == "yes", "size": rng.normal(size=60), "label": label})
    assert "--exclude row" in concerns(frame) and "--exclude outcome" in concerns(frame)
    assert concerns(frame, inputs="size") == ""


def test_parkinsons_has_a_giveaway_and_a_time_order(real_data):
    source, layout = real_data / "parkinsons.csv", {"task": "subject", "label": "total_UPDRS"}
    assert "--exclude motor_UPDRS" in concerns(source, **layout) and "--time" in concerns(source, **layout)
    assert concerns(source, **layout, time="test_time", exclude="motor_UPDRS") == ""


def test_an_input_named_as_a_time():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"test_time": rng.random(60), "label": rng.random(60), "task": np.arange(60) // 10})
    assert "--time test_time" in str(concerns(frame, task="task"))
