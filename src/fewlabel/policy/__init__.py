"""The meta-learned policy behind `auto`: its named features, its networks, and their training."""
