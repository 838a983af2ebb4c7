"""Statistics on plain arrays, which know nothing of items or models."""
