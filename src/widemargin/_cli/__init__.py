"""The ``widemargin`` command (`app`) and the LIBSVM programs (`programs`)."""
