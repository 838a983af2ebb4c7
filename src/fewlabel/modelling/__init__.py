"""From a pool and its labels to its fitted models, and the items to ask for next."""
