"""For the examples in docstrings."""

import fewlabel

# Collecting a module that its own package imports would otherwise load it twice, and define its classes twice.
for name in fewlabel.__all__:
    getattr(fewlabel, name)
