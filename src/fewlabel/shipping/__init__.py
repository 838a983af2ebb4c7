"""A predictor as ONNX graphs, which run without fewlabel or torch."""
