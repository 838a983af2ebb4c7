"""Guesses from a language model."""
