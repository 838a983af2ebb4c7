"""The whole labelling workflow as one object, for Python and for the commands."""
