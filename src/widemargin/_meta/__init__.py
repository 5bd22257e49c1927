"""Estimators around estimators: searches, learned kernels and neural kernels."""
