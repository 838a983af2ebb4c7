"""A reader for each kind of file. Each gives raw cells, indexed by the row numbers that a person would see."""
