"""Models and data in files: our own format, LIBSVM's and ONNX."""
