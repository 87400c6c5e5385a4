"""Export to ONNX: a table from primitives to ONNX nodes, and a walk over the graph."""
