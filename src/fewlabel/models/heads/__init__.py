"""Heads that need no training. To add one, write a file like centroid.py and name its class here."""

from fewlabel.models.heads.base import Head
from fewlabel.models.heads.centroid import Centroid
from fewlabel.models.heads.linear import BayesianLinear
from fewlabel.models.heads.pool import PoolHead

HEADS: dict[str, type[Head]] = {"pool": PoolHead, "centroid": Centroid, "linear": BayesianLinear}
DEFAULT_HEADS = {"classes": "pool", "number": "linear"}
