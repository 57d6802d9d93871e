"""A model that steadfair trained as one ONNX file, encoding included."""
