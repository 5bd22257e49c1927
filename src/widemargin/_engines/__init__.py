"""Engines own the rows and the gradient, and carry out the steps of the solver loop."""
