"""LIBSVM's data, model and range files."""
