"""Export to ONNX. Only `export` can be imported without the ``onnx`` extra."""
