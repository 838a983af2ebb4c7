"""Meta-learning the policy. It runs the labelling loop, so it alone in this package imports the layers above."""
