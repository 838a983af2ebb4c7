import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fewlabel


@pytest.fixture
def world():
    """Makes a project of a table whose label follows its first column with some noise, and a way to label it."""
    stores = itertools.count()

    def make(size=600, share=0.3, noise=0.5, seed=0, truth=None, **options):
        rng = np.random.default_rng(seed)
        pool = pd.DataFrame(rng.normal(size=(size, 3)), columns=list("abc"))
        score = pool.a + noise * rng.normal(size=size)
        y = np.where(score > score.quantile(1 - share), "spam", "ham") if truth is None else truth(pool, score)
        pool = pool.assign(id=range(size), region=np.where(pool.index % 10, "north", "south"))
        project = fewlabel.Project(pool, store=f"{next(stores)}.db", seed=seed, **{"exclude": "region"} | options)

        def label(n=0, **asked):
            items = project.select(n, **asked).id.tolist()
            project.record({item: y[item] for item in items})
            return items

        return SimpleNamespace(project=project, pool=pool, y=y, label=label)

    return make
