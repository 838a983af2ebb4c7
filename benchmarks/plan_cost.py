"""The time of a plan for a table of 200 tasks, in single trainings on that table."""

from functools import partial

from shared import seconds

import fewlabel

if __name__ == "__main__":
    for inputs in (2, 16):
        data = fewlabel.linear_tasks(200, 20, inputs=inputs, noise=0.5, spread=0.6, mean=0.3)
        training = min(seconds(fewlabel.train, data) for _ in range(2))
        planning = seconds(partial(fewlabel.plan, data, 20_000, task_cost=20, new_task_labels=5))
        print(f"{inputs} inputs: a plan takes {planning:.1f} s, as long as {planning / training:.0f} trainings")
