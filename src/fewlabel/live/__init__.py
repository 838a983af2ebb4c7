"""Labelling an item at a time, by several people, while a model keeps up in the background."""
