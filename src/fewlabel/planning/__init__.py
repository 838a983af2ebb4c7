"""Splitting a labelling budget between more tasks and more labels per task."""
