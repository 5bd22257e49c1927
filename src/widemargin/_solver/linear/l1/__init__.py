"""The squared hinge loss under an L1 penalty."""
