import re
from pathlib import Path

import fewlabel


def test_a_report_is_self_contained_and_keeps_text_as_text(blobs):
    evaluation = fewlabel.evaluate(blobs(width=64), labels=[5], episodes=10)
    fewlabel.report("report.html", evaluation, title="<script>alert(1)</script>")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert f"{evaluation.score('auto', 5).value:.1%}" in page and "5 labels chosen by auto" in page
