"""The whole loop, offline."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fewlabel
from fewlabel.cli.flags import Seed
from fewlabel.cli.output import print_table

ROUNDS, BATCH = 6, 5


def demo(
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the report goes.")] = Path("fewlabel-demo"),
    report: Annotated[Path | None, Option(metavar="FILE.html", help="The report's path, in place of --out.")] = None,
    seed: Seed = 0,
) -> None:
    """Plan, train, select and predict on generated tasks and scikit-learn's digits. Needs no network."""
    from sklearn.datasets import load_digits

    from fewlabel.reports.tables import score_table

    def tasks(count: int, labels: int, offset: int) -> fewlabel.Dataset:
        return fewlabel.linear_tasks(count, labels, noise=0.5, spread=0.6, mean=0.3, seed=seed + offset)

    print("1. Plan. A pilot has 16 regression tasks of 16 labels. A task costs 10 and a label 1.")
    plan = fewlabel.plan(tasks(16, 16, 0), 1500, task_cost=10, new_task_labels=5, repeats=2, seed=seed)
    print(plan)

    print("\n2. Train on what the plan buys.")
    model = fewlabel.train(tasks(plan.tasks, plan.labels_per_task, 1), context_size=5, seed=seed)
    print(model.history)

    print(f"\n3. Select {ROUNDS * BATCH} of 1,797 handwritten digits to label, and predict the rest.")
    x, y = load_digits(return_X_y=True)
    x -= x.mean(0)
    task = fewlabel.ActiveTask(x, seed=seed)
    for _ in range(ROUNDS):
        task.tell({row: y[row] for row in task.ask(BATCH)})
        rest = [row for row in range(len(x)) if row not in task.labels]
        accuracy = (task.predictor().predict(x[rest]) == y[rest]).mean()
        print(f"{len(task.labels):4} labels, {len(task.classes):2} digits found, {accuracy:.0%} of the rest right")

    print("\n4. Evaluate the strategies on episodes of five digits.")
    evaluation = fewlabel.evaluate(fewlabel.Dataset(x, y), episodes=50, seed=seed)
    print_table(*score_table(evaluation))

    path = report or out / "report.html"
    fewlabel.report(path, plan, model, evaluation, title="fewlabel demo")
    print(f"\nOpen {path} for the plots.")
