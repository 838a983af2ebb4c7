import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from fewlabel.live.classes import rename_events
from fewlabel.store.opening import open_pool

FORMATS = ["export.json", "export.min.json", "export.csv"]
SKIP = object()


@pytest.fixture(autouse=True)
def pool(private_folders):
    """Its ids are those that Label Studio gives its own tasks, in another order."""
    frame = pd.DataFrame({"id": range(12, 0, -1), "a": [*range(6), *range(100, 106)]})
    frame.assign(b=frame.a / 7).to_csv("pool.csv", index=False)


def labels(pool="pool.csv"):
    return open_pool(Path(pool)).labels()


def export(name, *tasks, control="label"):
    """Writes tasks as Label Studio does. Each is its data or item, and then (user, answer) for each annotation."""
    full, flat = [], []
    for number, (data, *given) in enumerate(tasks, 1):
        data, annotations = data if isinstance(data, dict) else {"row_id": data, "text": "a row"}, []
        for second, (user, answer) in enumerate(given):
            at = f"2025-01-05T10:00:{second:02}.000000Z"
            type = "number" if isinstance(answer, float) else "choices"
            value = {type: [answer] if isinstance(answer, str) else answer}
            result = [] if answer in (None, SKIP) else [{"from_name": control, "type": type, "value": value}]
            annotations.append(
                {"completed_by": user, "was_cancelled": answer is SKIP, "result": result, "updated_at": at}
            )
            cell = answer if isinstance(answer, str) else [value] if type == "number" else value
            row = data | {"id": number, "annotator": user, "annotation_id": second, "updated_at": at}
            flat[:0] = [] if answer is SKIP else [row | ({control: cell} if result else {})]
        draft = {"result": [{"from_name": control, "type": "choices", "value": {"choices": ["no answer"]}}]}
        full.append({"id": number, "data": data, "annotations": annotations, "predictions": [draft], "drafts": [draft]})
    if name.endswith(".csv"):
        rows = [{k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()} for row in flat]
        pd.DataFrame(rows).sort_index(axis=1).to_csv(name, index=False, quoting=csv.QUOTE_NONNUMERIC)
    else:
        Path(name).write_text(json.dumps(flat if "min" in name else full))
    return name


def test_tasks_carry_predictions_except_in_the_audit(cli):
    names = ['small & <b>"cheap"</b>', "large"]
    pd.DataFrame({"id": [12, 1], "label": names}).to_csv("given.csv", index=False)
    cli("record pool.csv given.csv")
    cli("select pool.csv -n 6 --audit 4 --out tasks.json")
    config, asked = ElementTree.parse("tasks.xml"), open_pool(Path("pool.csv")).snapshot.asked
    assert [choice.get("value") for choice in config.iter("Choice")] == names
    assert config.find("Text").attrib == {"name": "item", "value": "$text"} and config.find("TextArea") is not None
    tasks = {task["data"]["row_id"]: task for task in json.loads(Path("tasks.json").read_text())}
    assert tasks.keys() == asked.keys() and tasks["11"]["data"]["text"].startswith("a: 1\nb: 0.14")
    for item, task in tasks.items():
        if asked[item].weight:
            assert "predictions" not in task
        else:
            [prediction] = task["predictions"]
            value = {"choices": [names[int(item) <= 6]]}
            assert prediction["result"] == [
                {"from_name": "label", "to_name": "item", "type": "choices", "value": value}
            ]
            assert 0.5 < prediction["score"] <= 1 and prediction["model_version"] == "fewlabel"


def test_classes_that_a_config_would_misread_travel_in_the_data(cli):
    Path("classes.txt").write_text("$5 fee\nfree\n")
    cli("select pool.csv -n 1 --classes classes.txt --out tasks.json")
    [task] = json.loads(Path("tasks.json").read_text())
    assert task["data"]["classes"] == ["$5 fee", "free"] and task["data"]["choices"][0] == {"value": "$classes[0]"}
    config = ElementTree.parse("tasks.xml")
    assert config.find("Choices").get("value") == "$choices" and config.find("TextArea") is None


def test_images_are_copied_to_where_label_studio_serves_them(cli, write_images, tiny_encoders):
    write_images("photos", "a.tiff", "b.png")
    printed = cli("select photos -n 2 --out out/tasks.json --encoder", tiny_encoders.image).out
    assert f"DOCUMENT_ROOT={Path('out').resolve()}" in printed
    for task in json.loads(Path("out/tasks.json").read_text()):
        assert Path("out", task["data"]["image"].removeprefix("/data/local-files/?d=")).read_bytes()[1:4] == b"PNG"


@pytest.mark.parametrize("name", FORMATS)
def test_skips_and_disagreements(cli, name):
    cli("select pool.csv -n 12")
    export(
        name,
        ("12", (1, "cat"), (2, "Cat")),
        ("11", (1, "cat"), (2, "dog"), (3, "dog")),
        ("10", (1, "cat"), (2, "dog")),
        ("9", (1, "cat"), (1, "dog")),
        ("8", (1, "dog"), (2, SKIP)),
        ("7", (1, SKIP)),
        ("6", (1, None)),
    )
    printed = cli("record pool.csv", name).out
    assert {item: label.lower() for item, label in labels().items()} == {
        "12": "cat",
        "11": "dog",
        "9": "dog",
        "8": "dog",
    }
    assert (
        "disagree on 2" in printed
        and "11: 2 for dog, 1 for" in printed
        and "a tie, which only --votes records" in printed
    )
    snapshot, tells_of_skips = open_pool(Path("pool.csv")).snapshot, name == "export.json"
    assert snapshot.skipped == ({"7"} if tells_of_skips else set()) and snapshot.is_free("10") and snapshot.is_free("6")
    assert f"still pending: {5 if tells_of_skips else 6}" in printed
    assert [*snapshot.votes["11"]] == [f"Label Studio user {n}" for n in (1, 2, 3)]


@pytest.mark.parametrize("name", FORMATS)
def test_numbers_take_the_median(cli, name):
    cli("record pool.csv", export(name, ("1", (1, 0.0)), ("2", (1, 1.5), (2, 2.25), (3, 90.0))))
    assert labels() == {"1": 0, "2": 2.25}


@pytest.mark.parametrize("name", FORMATS)
def test_an_earlier_round_does_not_overrule_later_corrections(cli, name):
    Path("classes.txt").write_text("cat\ndog\n")
    first = [("1", (1, "cat")), ("2", (1, "cat"))]
    cli("record pool.csv --classes classes.txt", export(name, *first))
    Path("fix.csv").write_text("id,label\n1,dog\n")
    cli("record pool.csv fix.csv")
    with (pool := open_pool(Path("pool.csv"))).transaction() as events:
        events += rename_events(pool, None, "cat", "kitten", "me")
    assert "1 new labels, 2 already recorded" in cli("record pool.csv", export(name, *first, ("3", (1, "dog")))).out
    assert labels() == {"1": "dog", "2": "kitten", "3": "dog"}


def test_ground_truth_typed_classes_and_old_spellings(cli):
    def annotation(user, choice, *more, **flags):
        result = [{"type": "choices", "value": {"choices": [choice]}}, *more]
        return {"completed_by": {"id": user, "email": f"{user}@example.com"}, "result": result, **flags}

    typed = {"type": "textarea", "value": {"text": ["fox"]}}
    tasks = [
        {
            "data": {"row_id": 1},
            "annotations": [annotation(1, "cat"), annotation(2, "cat"), annotation(3, "dog", ground_truth=True)],
        },
        {"data": {"row_id": 2}, "annotations": [annotation(1, "cat", typed)]},
        {"data": {"row_id": 3}, "completions": [annotation(1, "cat", skipped=True)]},
    ]
    Path("export.json").write_text(json.dumps(tasks))
    assert "1 skipped" in cli("record pool.csv export.json").out
    assert (
        labels() == {"1": "dog", "2": "fox"} and open_pool(Path("pool.csv")).snapshot.labels["1"].who == "3@example.com"
    )


@pytest.mark.parametrize("name", FORMATS)
def test_a_project_made_without_select_is_matched_by_image_or_text(cli, name, write_images):
    write_images("photos", "a b.png", "c+d.png", "e.png")
    references = [
        "/data/local-files/?d=photos/a%20b.png",
        "/data/local-files?d=c+d.png",
        "/data/upload/3/9f2c41ab-e.png",
    ]
    cli(
        "record photos",
        export(name, *(({"image": reference}, (1, "ok")) for reference in references), control="choice"),
    )
    assert labels("photos") == dict.fromkeys(["a b.png", "c+d.png", "e.png"], "ok")
    Path("texts.csv").write_text("id,text\n1,where is it\n2,I want it back\n")
    cli("record texts.csv", export(name, ({"text": "I want it back"}, (1, "refund")), control="intent"))
    assert labels("texts.csv") == {"2": "refund"}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (("2", (1, ["cat", "dog"])), "several labels (cat, dog)"),
        (("2", (1, "dgo")), "'dgo' is not in the class list"),
        (("99", (1, "cat")), "no item has the id '99'"),
    ],
)
def test_a_bad_export_is_refused_whole(cli, name, bad, message):
    Path("classes.txt").write_text("cat\ndog\n")
    assert message in cli("record pool.csv --classes classes.txt", export(name, ("1", (1, "cat")), bad), code=2).err
    assert labels() == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[", "as JSON"),
        ("[]", "no tasks"),
        ("[1]", "not a Label Studio export"),
        ('[{"id": 1, "label": "a"}]', "no row_id"),
    ],
)
def test_json_that_is_no_export(cli, content, message):
    Path("export.json").write_text(content)
    assert message in cli("record pool.csv export.json", code=2).err


def test_label_studios_id_is_not_taken_for_ours_under_a_respelled_header(cli):
    Path("export.csv").write_text("Annotation Id,Annotator,Id,Label,Row Id\n1,1,3,cat,7\n")
    cli("record pool.csv export.csv")
    assert labels() == {"7": "cat"}


@pytest.mark.parametrize("name", FORMATS)
def test_select_does_not_overwrite_an_unrecorded_export(cli, name):
    export(name, ("1", (1, "cat")))
    assert "not recorded yet" in cli("select pool.csv -n 1 --out", name, code=2).err
    cli("record pool.csv", name)
    for _ in range(2):
        cli("select pool.csv -n 1 --out", name)


def with_results(*results):
    annotation = {"completed_by": 1, "result": [{"from_name": n, "type": t, "value": v} for n, t, v in results]}
    Path("export.json").write_text(json.dumps([{"data": {"row_id": 1}, "annotations": [annotation]}]))
    return "export.json"


def test_results_go_by_their_controls_name(cli):
    note, urgent = ("note", "textarea", {"text": ["ask Ann"]}), ("urgency", "choices", {"choices": ["high"]})
    cli("record pool.csv", with_results(note, urgent, ("label", "choices", {"choices": ["cat"]})))
    assert labels() == {"1": "cat"}
    cli("record pool.csv --store other.db", with_results(note))
    assert not open_pool("pool.csv", Path("other.db")).labels()
    both = with_results(urgent, ("animal", "choices", {"choices": ["dog"]}))
    assert "Any of urgency, animal" in cli("record pool.csv", both, code=2).err
    Path("classes.txt").write_text("cat\ndog\n")
    cli("record pool.csv --classes classes.txt --store listed.db", both)
    assert open_pool("pool.csv", Path("listed.db")).labels() == {"1": "dog"}
    assert "no choice" in cli("record pool.csv", with_results(("box", "rectangle", {"x": 1})), code=2).err


@pytest.mark.parametrize("name", ["export.json", "export.csv"])
def test_a_taxonomy_gives_its_leaves(cli, name):
    paths = {1: ["pets", "cat"], 2: ["pets", "other"], 3: ["farm", "other"]}
    results = {
        item: {"from_name": "topic", "type": "taxonomy", "value": {"taxonomy": [p]}} for item, p in paths.items()
    }
    tasks = [{"data": {"row_id": item}, "annotations": [{"result": [result]}]} for item, result in results.items()]
    Path("export.json").write_text(json.dumps(tasks))
    rows = [{"row_id": item, "topic": json.dumps([result["value"]])} for item, result in results.items()]
    pd.DataFrame(rows).assign(annotator=1, annotation_id=1).to_csv("export.csv", index=False)
    cli("record pool.csv", name)
    assert labels() == {"1": "cat", "2": "pets > other", "3": "farm > other"}


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/3/9f2c41ab-my_photo_1.png",
        "upload/1/9f2c41ab-my_photo_1.png",
        "/storage-data/uploaded/?filepath=upload/1/9f2c41ab-my_photo_1.png",
        "/data/local-files/?d=photos%5Cmy%20photo%20(1).png",
    ],
)
def test_images_are_matched_however_label_studio_addresses_them(cli, write_images, address):
    write_images("photos", "my photo (1).png", "my photo (2).png")
    cli("record photos", export("export.json", ({"image": address}, (1, "ok"))))
    assert labels("photos") == {"my photo (1).png": "ok"}


def test_another_pools_export_is_refused(cli):
    name = export("export.json", ({"row_id": "12", "text": "a: 500\nb: 71.4"}, (1, "cat")))
    assert "another pool's" in cli("record pool.csv", name, code=2).err
