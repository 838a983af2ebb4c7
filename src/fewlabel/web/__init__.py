"""The labelling page and its server: parse, call, show."""
