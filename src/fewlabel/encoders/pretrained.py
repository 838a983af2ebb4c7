"""`Pretrained` under its earlier name. `Source.network` gives the right network for a source of any version."""

from fewlabel.encoders.version1 import Pretrained as Pretrained
