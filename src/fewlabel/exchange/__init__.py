"""Files and other tools: batches, predictions, exports, Label Studio and language models."""
