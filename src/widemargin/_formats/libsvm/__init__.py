"""LIBSVM's data, model and range files, and stand-ins for its programs."""
