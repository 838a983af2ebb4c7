"""What a model reads of an item: its named views, which are an encoder's layers, its words and each column."""
