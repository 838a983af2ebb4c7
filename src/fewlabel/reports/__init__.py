"""Plots and self-contained HTML from plain result objects."""
