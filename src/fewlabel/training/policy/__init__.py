"""Meta-learning the selection policy and the pool head."""
