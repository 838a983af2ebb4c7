"""Random work by two people, against a plain account of what each of them meant."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

NAMES = ["spam", "not spam", "2fa", "7", "relevant", "irrelevant", "other"]
ITEMS, STEPS = [str(n) for n in range(5)], 250


@dataclass
class Meant:
    """A class, as someone had it in mind. A rename changes `name` wherever the class is."""

    name: str


@dataclass
class Given:
    meant: Meant | None  # None is a skip
    by: object


class Work:
    """Each step acts on the server and on the account, and gives the word for what happened."""

    def __init__(self, server, rng):
        self.server, self.rng = server, rng
        self.people = [server.client(who=who) for who in ("one", "two")]
        self.in_mind, self.sent, self.last_merge = [], [], None
        self.listed = set(server.options.get("classes", ()))
        self.answers = {item: [] for item in ITEMS}  # the last stands, and undoing it restores the one before
        self.pages = {}
        for person in self.people:
            self.look(person)

    def labels(self):
        return {item: given[-1].meant.name for item, given in self.answers.items() if given and given[-1].meant}

    def classes(self):
        return sorted(self.listed or set(self.labels().values()))

    def mean(self, name):
        self.in_mind.append(meant := Meant(name))
        return meant

    def look(self, person, item=None):
        """Until a person looks again, their page has the names of now."""
        view = person.post("sync")
        [task] = view["tasks"]
        assert {c["name"]: c["count"] for c in task["classes"] if c["count"]} == Counter(self.labels().values())
        assert sorted(c["name"] for c in task["classes"]) == self.classes()
        self.pages[person] = len(view["renames"]), {name: self.mean(name) for name in self.listed or NAMES}
        return "looked"

    def send(self, person, *answer, **how):
        self.sent.append((person, answer := person.answer(*answer, **how)))
        if refused := person.post("sync", answer=answer)["refused"]:
            self.sent.pop()
        return refused

    def label(self, person, item, **how):
        renames, names = self.pages[person]
        name, meant = self.rng.choice(sorted(names.items(), key=lambda pair: pair[0]))
        if refused := self.send(person, item, name, renames=renames, **how):
            assert how, refused
            return "kept another's label"
        self.answers[item].append(Given(self.mean(meant.name), person))
        return "labelled" if name == meant.name else "labelled by an old name"

    def confirm(self, person, item):
        is_anothers = item in self.labels() and self.answers[item][-1].by is not person
        outcome = self.label(person, item, source="review")
        assert (outcome == "kept another's label") == is_anothers
        return outcome

    def skip(self, person, item):
        assert not self.send(person, item, action="skip")
        if not self.answers[item]:
            self.answers[item].append(Given(None, person))
        return "skipped"

    def undo(self, person, item):
        given = self.answers[item]
        if not given:
            return None
        assert bool(self.send(person, item, action="undo")) == (given[-1].by is not person)
        return given[-1].by is person and given.pop() and "undone"

    def resend(self, person, item):
        done = [(by, answer) for by, answer in self.sent if answer["action"] != "skip"]
        if done:
            by, answer = self.rng.choice(done)
            return by.post("sync", answer=answer)["refused"] is None and "sent again"

    def rename(self, person, item):
        if not (classes := self.classes()):
            return None
        if self.last_merge and self.rng.random() < 0.5:  # or a list would soon be merged down to two for good
            return self.unmerge(person, item)
        old = self.rng.choice(classes)
        new = self.rng.choice([name for name in NAMES if name != old])
        if new in classes and len(classes) < 3:
            return None
        person.post("rename", old=old, new=new)
        moved = [meant for meant in self.in_mind if meant.name == old]
        for meant in moved:
            meant.name = new
        self.listed = {new if name == old else name for name in self.listed}
        self.last_merge = (old, moved) if new in classes else None
        return "merged" if new in classes else "renamed"

    def unmerge(self, person, item):
        if self.last_merge is None or (old := self.last_merge[0]) in self.classes():
            return None
        merge = person.post("sync")["tasks"][0]["merge"]
        assert merge["old"] == old
        person.post("unmerge", number=merge["number"])
        for meant in self.last_merge[1]:
            meant.name = old
        self.listed, self.last_merge = self.listed and {*self.listed, old}, None
        return "unmerged"

    def restart(self, person, item):
        self.server.stop()
        self.server.start()
        return "restarted"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("options", [{"kind": "classes"}, {"classes": NAMES[:5]}], ids=["open", "listed"])
def test_every_stored_label_is_one_that_was_meant(serve, write_pool, without_a_model, options, seed):
    write_pool(each=len(ITEMS))
    work, happened = Work(server := serve(**options), rng := random.Random(seed)), []
    weights = {"label": 8, "undo": 8, "rename": 4, "unmerge": 3, "look": 3, "confirm": 2, "skip": 2, "resend": 2}
    for count, step in enumerate(rng.choices(list(weights), list(weights.values()), k=STEPS), 1):
        step = step if count % 50 else "restart"
        happened.append(getattr(work, step)(rng.choice(work.people), rng.choice(ITEMS)))
        snapshot = server.session.pool.snapshot
        assert server.session.pool.labels() == work.labels(), happened[-10:]
        assert snapshot.skipped == {item for item, given in work.answers.items() if given and not given[-1].meant}
    assert server.labels() == work.labels()
    assert {"labelled by an old name", "kept another's label", "undone", "merged", "unmerged"} <= {*happened}
