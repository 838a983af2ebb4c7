import base64
import re
from dataclasses import replace
from pathlib import Path

import fewlabel
from fewlabel.planning.result import Allocation
from fewlabel.reports import plots
from fewlabel.reports.page import section


def test_a_report_is_self_contained_and_keeps_text_as_text(blobs):
    evaluation = fewlabel.evaluate(blobs(width=64), labels=[5], episodes=10)
    fewlabel.report("report.html", evaluation, title="<script>alert(1)</script>")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert f"{evaluation.score('auto', 5).value:.1%}" in page and "5 labels chosen by auto" in page


def test_a_plan_and_a_grid_state_their_prices():
    plan = fewlabel.plan(fewlabel.LinearTheory(4, 0.3, 0.3), 2000, new_task_labels=5, task_cost=20, label_cost=0.5)
    options = {"new_task_labels": 4, "labels_per_task": [4], "repeats": 2, "learner": fewlabel.LinearMAML()}
    fewlabel.report("report.html", plan, fewlabel.grid(fewlabel.linear_tasks, 60, label_cost=3, **options))
    page = Path("report.html").read_text(encoding="utf-8")
    assert "Tasks cost 20 each to open, and labels 0.5 each." in page
    assert "Tasks cost nothing to open, and labels 3 each." in page


def test_a_plan_has_one_sentence_on_top_and_words_that_follow_from_its_dots():
    plan = fewlabel.plan(fewlabel.LinearTheory(4, 0.3, 0.3), 2000, new_task_labels=5)
    measured = [Allocation(tasks, 4, 5, 0, loss, loss - 1, loss + 1) for tasks, loss in ((4, 5), (6, 3.5), (9, 2.5))]
    made = section(plan := replace(plan, measured=measured, fitted=[3, 3, 3], cautions=["Say so (--owned)."]))
    assert re.fullmatch(r"Label [^.]+ of 2,000\.", made.answer) and "Say so (--owned)." in made.notes
    caption, figure = list(made.figures.items())[-1]
    assert (
        "Of the 3 dots, 2 lie above the forecast, and it misses the interval of 1. So it may be too hopeful" in caption
    )
    [bars] = figure.axes[0].collections
    assert [segment[:, 1].tolist() for segment in bars.get_segments()] == [[4, 6], [2.5, 4.5], [1.5, 3.5]]


def test_a_phone_gets_a_figure_that_fits_without_shrinking_its_text():
    fewlabel.report("report.html", fewlabel.train(fewlabel.linear_tasks(4, 8), "maml", steps=2, validation=0))
    [source] = re.findall(r'<source media="\(max-width[^>]*base64,([^"]+)"', Path("report.html").read_text("utf-8"))
    points = float(re.search(r'<svg[^>]* width="([\d.]+)pt"', base64.b64decode(source).decode())[1])
    assert points * 4 / 3 <= 375  # CSS pixels


def test_a_wide_interval_covers_nothing_and_the_legend_stays_off_the_data():
    plan = fewlabel.plan(fewlabel.LinearTheory(4, 0.3, 0.3), 2000, new_task_labels=5)
    wide = [replace(a, low=a.loss / 2, high=2 * a.loss) for a in plan.allocations]
    figure = plots.allocation_curve(replace(plan, allocations=wide, loss_interval=(plan.loss / 2, 2 * plan.loss)))
    for drawn in (figure, plots.for_a_phone(figure)):
        drawn.draw_without_rendering()
        [axes], [legend] = drawn.axes, drawn.legends
        bottom, top = axes.get_ylim()
        assert bottom < plan.loss / 2 and top > 2 * plan.loss and not axes.collections and not axes.patches
        assert legend.get_frame_on() and not legend.get_window_extent().overlaps(axes.get_window_extent())
