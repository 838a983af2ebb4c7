"""Meta-training on earlier tasks, and replaying the labelling loop to measure it."""
