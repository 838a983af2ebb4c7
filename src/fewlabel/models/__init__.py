"""Trained models, the heads that turn labels into predictions, and their files."""
