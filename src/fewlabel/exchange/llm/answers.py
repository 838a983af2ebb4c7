"""Reading a language model's reply. Only a whole answer counts: "surely not spam" is no vote for "spam"."""

import json
import re
from collections.abc import Collection
from typing import Any

from fewlabel.data.kinds import TAGS
from fewlabel.data.spelling import NO_TAG, name_key
from fewlabel.exchange.llm.prompts import Prompt
from fewlabel.exchange.llm.server import Reply

FENCE = re.compile(r"```(?:\w*\n|json)?(.*?)```", re.DOTALL)
DECORATION = " \n\"'`*."


def guess_in(reply: Reply, prompt: Prompt) -> str | tuple[str, ...] | None:
    """A class, or a sorted tuple of tags. None if the reply cannot be read."""
    answer = _answer(reply, prompt.field)
    if prompt.kind != TAGS:
        return _name(answer[0] if isinstance(answer, list) and len(answer) == 1 else answer, prompt.classes)
    if isinstance(answer, str):
        answer = [answer] if _name(answer, prompt.classes) else re.split("[;,\n]", answer)
    if not isinstance(answer, list):
        return None
    tags = [_name(part, [*prompt.classes, NO_TAG]) for part in answer]
    if set(tags) == {NO_TAG}:
        return ()
    return None if {None, NO_TAG} & set(tags) else tuple(sorted(set(filter(None, tags))))


def _answer(reply: Reply, field: str) -> Any:
    text = reply.text.rpartition("</think>")[2].strip()  # a chat template may have opened the thought itself
    if len(fenced := FENCE.findall(text)) == 1 and not reply.is_cut and "<think>" not in text:
        text = fenced[0].strip()
    try:
        answer = json.loads(text, parse_int=str, parse_float=str)  # 1.10 may be another class than 1.1
    except ValueError:
        answer = text
    if not isinstance(answer, dict):
        return None if reply.is_cut else answer  # "card" may be the start of "card arrival"
    return next(iter(answer.values())) if len(answer) == 1 else answer.get(field)


def _name(answer: Any, classes: Collection[str]) -> str | None:
    if not isinstance(answer, str | bool):
        return None
    text, names = str(answer), {name_key(name): name for name in classes}
    return text if text in classes else names.get(name_key(text)) or names.get(name_key(text.strip(DECORATION)))
