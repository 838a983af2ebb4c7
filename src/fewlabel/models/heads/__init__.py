"""Heads that need no training. To add one, write a file like centroid.py and name its class here."""

from fewlabel.models.heads.base import Head
from fewlabel.models.heads.centroid import Centroid
from fewlabel.models.heads.linear import BayesianLinear

HEADS: dict[str, type[Head]] = {"centroid": Centroid, "linear": BayesianLinear}
DEFAULT_HEADS = {"classes": "centroid", "number": "linear"}
