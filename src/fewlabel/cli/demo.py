"""The whole loop, offline."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

import fewlabel
from fewlabel.cli.flags import Seed
from fewlabel.cli.output import print_table

ROUNDS, BATCH = 6, 5
NEW_LABELS = (0, 4, 16)
CUSTOMERS = (
    "These data are generated. Each task is a customer who calls tickets urgent or routine by a rule of its own."
)
DIGITS = "These data are real: the 1,797 handwritten digits that come with scikit-learn."


def demo(
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the report goes.")] = Path("fewlabel-demo"),
    report: Annotated[Path | None, Option(metavar="FILE.html", help="The report's path, in place of --out.")] = None,
    seed: Seed = 0,
) -> None:
    """Plan, train, select and predict on generated customers and scikit-learn's digits. Needs no network."""
    from sklearn.datasets import load_digits

    from fewlabel.reports.page import section, write_page
    from fewlabel.reports.tables import score_table

    print("1. Plan. Each customer calls a ticket urgent or routine, by a rule a little different from the others'.")
    print("A pilot has 12 generated customers with 16 labels each. A customer costs 10 and a label 1.")
    plan = fewlabel.plan(_customers(12, 16, seed), 1500, task_cost=10, new_task_labels=4, repeats=1, seed=seed)
    print(plan)

    print("\n2. Train on what the plan buys.")
    bought = _customers(plan.tasks, plan.labels_per_task, seed + 1)
    model = fewlabel.train(bought, context_size=4, seed=seed)
    print(model.history)

    print("\n3. A new customer starts from the others. Of its tickets, this many are predicted right:")
    _new_customer(model, _customers(1, 400, seed + 2))

    print(f"\n4. Select {ROUNDS * BATCH} of 1,797 handwritten digits to label, and predict the rest.")
    x, y = load_digits(return_X_y=True)
    _label(fewlabel.Dataset(x, y), seed)

    print("\n5. Evaluate the strategies on episodes of five digits.")
    evaluation = fewlabel.evaluate(fewlabel.Dataset(x, y), episodes=20, seed=seed)
    print_table(*score_table(evaluation))

    path = report or out / "report.html"
    parts = (plan, CUSTOMERS), (model, CUSTOMERS), (evaluation, DIGITS)
    write_page(path, "fewlabel demo", [replace(section(result), data=data) for result, data in parts])
    print(f"\nOpen {path} for the plots.")


def _customers(count: int, tickets: int, seed: int) -> "fewlabel.Dataset":
    scores = fewlabel.linear_tasks(count, tickets, noise=0.3, spread=0.5, mean=0.4, seed=seed)
    return fewlabel.Dataset(scores.x, ["urgent" if score > 0 else "routine" for score in scores.y], scores.task)


def _new_customer(model: "fewlabel.Model", tickets: "fewlabel.Dataset") -> None:
    rest, rows = tickets.take(slice(NEW_LABELS[-1], None)), []
    for count in NEW_LABELS:
        labels = [*tickets.y[:count], *[None] * (len(tickets) - count)]
        alone = fewlabel.ActiveTask(fewlabel.Dataset(tickets.x, labels))
        predictors = model.adapt(tickets.x, labels), alone.predictor() if count else None
        rows.append([str(count), *(f"{(p.predict(rest.x) == rest.y).mean():.0%}" if p else "" for p in predictors)])
    print_table(["Own labels", "With the others'", "Alone"], rows)


def _label(digits: "fewlabel.Dataset", seed: int) -> None:
    x, y = digits.x, digits.y
    task = fewlabel.ActiveTask(x, seed=seed)
    for _ in range(ROUNDS):
        task.tell({row: y[row] for row in task.ask(BATCH)})
        rest = [row for row in range(len(x)) if row not in task.labels]
        accuracy = (task.predictor().predict(x[rest]) == y[rest]).mean()
        print(f"{len(task.labels):4} labels, {len(task.classes):2} digits found, {accuracy:.0%} of the rest right")
