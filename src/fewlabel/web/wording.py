"""Messages for someone who has a browser, and may have no terminal."""

import re

NO_MODEL = "The model cannot predict yet. It needs labels of two classes, or two numbers."
FLAGS = re.compile(r" \([^()]*--[a-z][^()]*\)")


def without_commands(message: str) -> str:
    """Only whoever started the server can run a command or pass a flag, and sees them in its terminal.

    >>> without_commands("It is missing. Run `hf download`, and wait. Or name another (encoder=, or --encoder).")
    'It is missing. Or name another.'
    """
    sentences = re.split(r"(?<=\.) ", FLAGS.sub("", message))
    return " ".join(sentence for sentence in sentences if "`" not in sentence) or message
