"""What a study found, and its three files."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from fewlabel.files import write_atomically
from fewlabel.reports.charts import Panel, chart, png
from fewlabel.reports.page import Section, write_page
from fewlabel.studies.claims import PAPER, Claim

FORMAT = 1
RULE = (
    "Intervals are 95%, by the jackknife over seeds, and comparisons are paired. A claim holds if the whole interval "
    "passes its test. It does not hold if the interval misses the range, or rules out any gain that would matter: "
    "for accuracy, half a point. A control is an effect that a sound set-up must show. Where it does not hold, "
    "the claims below it are not judged."
)


@dataclass(frozen=True)
class Findings:
    claims: list[Claim]
    panels: list[Panel]
    method: str
    table: tuple[list[str], list[list[str]]] | None = None

    def verdicts(self) -> tuple[list[str], list[list[str]]]:
        rows = [[claim.claim, claim.origin, claim.test, claim.result, claim.verdict] for claim in self.claims]
        return ["Claim", "Origin", "Test", "Our result (95%)", "Verdict"], rows

    def write(self, folder: Path, name: str, about: str, scale: str) -> Path:
        """NAME.json, NAME.png and NAME.html. Gives the last."""
        numbers = {"format": FORMAT, "name": name, "scale": scale, **asdict(self)}
        write_atomically(folder / f"{name}.json", json.dumps(numbers, indent=1).encode())
        write_atomically(folder / f"{name}.png", png(figure := chart(self.panels)))
        tally = Counter(claim.verdict for claim in self.claims if claim.origin == PAPER)
        answer = " ".join(f"{verdict.capitalize()}: {count}." for verdict, count in tally.items())
        answer = answer or "They are counted in other studies."
        notes = ["The quick scale shows only that the study runs. It is too small to judge a claim."] * (
            scale == "quick"
        )
        sections = [
            Section("The paper's claims", answer, notes, table=self.verdicts(), method=RULE),
            Section("What was run", f"The {scale} scale.", [self.method], {about: figure}, self.table),
        ]
        write_page(page := folder / f"{name}.html", about, sections)
        return page
