"""The named views of an item: an encoder's layers, its words, and each column."""
