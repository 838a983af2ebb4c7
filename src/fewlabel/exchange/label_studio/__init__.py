"""Sending items to Label Studio, and reading the answers back."""
