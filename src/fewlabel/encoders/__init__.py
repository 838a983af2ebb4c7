"""Items to arrays: pretrained text and image models, tables, and the cache."""
