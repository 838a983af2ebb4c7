"""MAML on sinusoids, in the setting of Finn et al.: 5-shot error on new tasks after one step."""

import numpy as np
import torch
from shared import with_interval

import fewlabel

if __name__ == "__main__":
    torch.set_num_threads(1)
    options = {"context_size": 5, "query_size": 10, "inner_lr": 0.01, "standardize": False, "validate_every": 1000}
    model = fewlabel.train(
        fewlabel.sinusoid_tasks(10_000, 30), "maml", backbone="mlp", steps=70_000, patience=70, **options
    )
    print(model.history)
    new, errors = fewlabel.sinusoid_tasks(2000, 105, seed=1), []
    for rows in new.rows_by_task().values():
        predictor = fewlabel.ActiveTask(new.take(rows[:5]), model).predictor()
        errors.append(np.mean((predictor.predict(new.x[rows[5:]]) - new.y[rows[5:]]) ** 2))
    print(f"5-shot mean squared error: {with_interval(errors)}")
