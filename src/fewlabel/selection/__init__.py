"""Choosing what to label: the strategies, the loop that runs them, and ActiveTask."""
