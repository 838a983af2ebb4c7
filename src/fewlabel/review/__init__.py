"""All that is said about a model: its accuracy, shares, targets, suspect labels, reasons and drift."""
