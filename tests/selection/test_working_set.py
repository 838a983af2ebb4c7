"""A large pool of texts is encoded only as far as is needed."""

import pytest

from fewlabel import ActiveTask
from fewlabel.encoders.embedding import Embedder
from fewlabel.modelling import encoding, working_set


@pytest.fixture
def encoded(monkeypatch):
    for module in (encoding, working_set):
        monkeypatch.setattr(module, "FIRST_ITEMS", 50)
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
