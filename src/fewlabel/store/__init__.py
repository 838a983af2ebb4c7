"""The log of what was asked and answered, the pool that it is about, and the check that every label passes."""
