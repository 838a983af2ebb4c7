"""Noticing texts that an English encoder will not understand."""

import re
from collections.abc import Sequence

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE_TEXTS = 300
# Common words of English, and of other languages that are written mostly in ASCII.
ENGLISH = frozenset(re.findall(r"\w+", "the and of to is it that this for with my you not have was are what how on be"))
OTHERS = frozenset(
    re.findall(
        r"\w+",
        """der das und ist nicht ich mit ein eine mein meine wie auf von zu   le les et est pas je une des pour du mon
        el los las que por una con mi para de la   il che non sono di   uma com meu   het een niet ik van mijn
        och att inte jag og ikke jeg   nie jest jak   bir ve bu   yang tidak saya dan   ja ei""",
    )
)


def seems_not_english(texts: Sequence[str]) -> bool:
    """Whether a good share of the words are another language's, or have letters that English lacks.

    Args:
        texts: A pool's texts, of which a sample is read.
    """
    sample = " ".join(text[:500] for text in texts[:: len(texts) // SAMPLE_TEXTS + 1])
    words = re.findall(r"[^\W\d_]+", sample.lower())
    foreign = sum(word in OTHERS or not word.isascii() for word in words)
    return foreign > max(len(words) / 10, sum(word in ENGLISH for word in words))
