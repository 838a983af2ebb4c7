"""The former home of `read_text`, until its importers have moved to `formats.text`."""

from fewlabel.data.formats.text import read_text as read_text
