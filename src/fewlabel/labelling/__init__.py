"""Labelling with people: the store of labels, and the files that they fill in."""
