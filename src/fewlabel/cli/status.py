"""What `status` prints."""

from fewlabel.cli.output import print_table
from fewlabel.errors import listing
from fewlabel.labelling.status import TaskStatus

SHOWN = 5


def print_status(tasks: list[TaskStatus]) -> None:
    columns: dict[str, list[object]] = {
        "Task": [t.task or "" for t in tasks],
        "Items": [t.items for t in tasks],
        "Labelled": [t.labelled for t in tasks],
        "Pending": [t.pending for t in tasks],
        "Skipped": [t.skipped for t in tasks],
        "Classes": [len(t.classes) or "" for t in tasks],
        "Accuracy (90%)": [t.review.audit.accuracy if t.review.audit else "" for t in tasks],
        "Majority": [f"{t.review.audit.majority.value:.0%}" if t.review.audit else "" for t in tasks],
        "Advice": [t.review.advice for t in tasks],
    }
    columns = {name: cells for name, cells in columns.items() if any(cell != "" for cell in cells)}
    print_table(list(columns), list(zip(*columns.values(), strict=True)))
    for task in tasks:
        _print_details(task, brief=len(tasks) > 1)
    if any(t.classes and t.labelled and not t.review.audit for t in tasks):
        print("\nTo estimate accuracy, mix random items into a batch with `select --audit 30`.")


def _print_details(task: TaskStatus, brief: bool) -> None:
    review, of_task = task.review, f" in {task.task}" if task.task else ""
    if review.audit:
        print(f"\nFrom {review.audit.accuracy.items} audited items{of_task}, with 90% intervals:")
        rows = [[c.name, task.classes.get(c.name, 0), c.precision or "", c.recall or ""] for c in review.audit.classes]
        print_table(["Class", "Labels", "Precision", "Recall"], [row for row in rows if row[2] or row[3] or not brief])
    elif task.classes and not brief:
        print("\nLabels by class:", listing((f"{name} {count}" for name, count in task.classes.items()), 12))
    if repeated := [confusion for confusion in review.confusions if confusion.items > 1]:
        print(f"\nConfusions{of_task}, when a label is hidden:")
        for confusion in repeated[:SHOWN]:
            print(f"  {confusion.label} taken for {confusion.predicted}, {confusion.items} times")
    if review.suspects:
        print(f"\nLabels that look wrong{of_task}. To correct one, record its id with the right label:")
        for suspect in review.suspects[:SHOWN]:
            print(f"  {suspect.id} is {suspect.label}, but looks like {suspect.predicted} ({suspect.confidence:.0%})")
