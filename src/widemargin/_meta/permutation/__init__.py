"""Permutation tests, whose thousands of fits share their kernel matrices."""
