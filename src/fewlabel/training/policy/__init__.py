"""Meta-learning the policy, by running the labelling loop on practice problems."""
