"""Solvers that work on the weights of a linear model, not on a kernel matrix."""
