"""The former name of grid_search.py."""

from fewlabel.planning.grid_search import grid as grid
