"""A large pool of texts is encoded only as far as is needed."""

import numpy as np
import pytest

from fewlabel import ActiveTask
from fewlabel.encoders import effort
from fewlabel.encoders.embedding import Embedder
from fewlabel.modelling import working_set


@pytest.fixture
def encoded(monkeypatch):
    monkeypatch.setattr(working_set, "MOST_FIRST_ITEMS", 50)
    texts, encode = set(), Embedder.encode
    monkeypatch.setattr(Embedder, "encode", lambda self, items: texts.update(items) or encode(self, items))
    return lambda: sum(text.startswith("item") for text in texts)


def test_asking_needs_a_sample_and_finding_needs_all(encoded, tiny_encoders):
    texts = [f"item {'odd' if n % 2 else 'even'} {n}" for n in range(1000)]
    task = ActiveTask(texts, encoder=tiny_encoders.text)
    task.tell({row: row % 2 for row in [*task.ask(4), 998, 999]})
    task.skip(range(0, 1000, 3))
    assert len(task.ask(2)) == 2 and task.review().reason and task.predictor() and encoded() < 250
    assert all(row % 2 for row in task.find(1, 3)) and encoded() == 1000


def test_the_sample_grows_until_the_pool_runs_out(encoded, tiny_encoders):
    task = ActiveTask([f"item {n}" for n in range(150)], strategy="random", encoder=tiny_encoders.text)
    assert sorted(task.ask(3) + task.ask(500)) == list(range(150))


def test_the_first_sample_has_about_as_many_tokens_however_long_the_texts_are(encoded, tiny_encoders, monkeypatch):
    monkeypatch.setattr(working_set, "MOST_FIRST_ITEMS", 4000)
    monkeypatch.setattr(effort, "SMALL_DEPTH", 2)  # the tiny encoder counts as a small one, with quick attention
    monkeypatch.setattr(effort, "SMALL_WIDTH", 16)
    monkeypatch.setattr(effort, "ATTENTION_DOUBLES_AT", float("inf"))
    monkeypatch.setattr(effort, "TORCH_ON_A_CPU", 1)
    counts = []
    for tokens in (200, 2000):
        texts = [f"item {n} ".ljust(4 * (tokens - 4), "x") for n in range(300)]
        before = encoded()
        assert len(ActiveTask(texts, encoder=tiny_encoders.text).ask(10)) == 10
        counts.append(encoded() - before)
    assert counts == [200, 20]


@pytest.mark.parametrize(("labelled", "asked", "size"), [(0, 10, 20), (0, 35, 35), (10, 10, 320)])
def test_the_first_batch_is_chosen_from_few_and_later_ones_from_eight_times_the_labels(labelled, asked, size):
    rows, taken = np.arange(1000), np.zeros(1000, bool)
    taken[working_set.working_rows({None: rows}, taken, taken, {}, 20)[:labelled]] = True
    assert len(working_set.working_rows({None: rows}, taken, np.zeros(1000, bool), {None: asked}, 20)) == size
