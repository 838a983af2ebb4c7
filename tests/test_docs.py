import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    page.name: code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_example_runs_and_prints(page, capsys):
    exec(EXAMPLES[page], {})
    assert capsys.readouterr().out
