"""Formats that are no tables, but come as .txt or .csv and could be mistaken for one."""

import re
from typing import TextIO

from fewlabel.errors import FewlabelError

HEAD_CHARACTERS = 20_000
CITATIONS = "Export the records as CSV instead, as Zotero and most databases can."
CITATION_SUFFIXES = {".ris": "RIS", ".bib": "BibTeX", ".nbib": "PubMed", ".enw": "EndNote", ".ciw": "Web of Science"}
CONVERT = "Convert it to a CSV file with a row for each item."
# Each format's name, what its start looks like, and the cure.
SIGNATURES = (
    ("an RIS file", r"^TY  - \w+\s*\n[A-Z][A-Z\d]  -", CITATIONS),
    ("a Web of Science file", r"\A\s*(FN .*\s+VR [\d.]+\s+)?PT [A-Z]\s*\n[A-Z]{2} ", CITATIONS),
    ("a PubMed (MEDLINE) file", r"\A\s*PMID- ?\d+", CITATIONS),
    ("an EndNote file", r"\A\s*%0 .*\n%\w ", CITATIONS),
    ("a RefWorks file", r"\A\s*RT [A-Z].*\n(SR|ID|A1|T1) ", CITATIONS),
    ("a BibTeX file", r"^@[A-Za-z]+ ?\{[^\s,]*,\s*\w+ *=", CITATIONS),
    ("an XML or HTML file", r"\A\s*<(?i:\?xml|!doctype)", CONVERT),
    ("a fastText file", r"\A\s*__label__\S+ ", CONVERT),
    ("an ARFF file", r"^@(?i:relation) .*\s+@(?i:attribute)\s", CONVERT),
    ("a LIBSVM file", r"\A\s*[-+\d.]+( \d+:[-+\d.e]+){2,}\s*$", CONVERT),
    ("a CoNLL file", r"\A\s*(-DOCSTART-|# (newdoc|sent_id|global\.columns)\b)", CONVERT),
    ("a file of subtitles", r"\A\s*(WEBVTT|1\s+\d\d:\d\d:\d\d,\d+ -->)", CONVERT),
    ("a JSON file", r'\A\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', "Name it .json."),
)


def refuse_foreign(file: TextIO) -> None:
    file.seek(0)
    head = file.read(HEAD_CHARACTERS)
    for name, signature, cure in SIGNATURES:
        if re.search(signature, head, re.MULTILINE):
            raise FewlabelError(f"it is {name}, and not a table or a list of texts. {cure}")
