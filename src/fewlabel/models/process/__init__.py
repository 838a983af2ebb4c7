"""A Gaussian process over the views of an item, in NumPy: scaling, kernel, evidence and posterior."""
