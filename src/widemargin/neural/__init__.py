"""Kernels that a neural network learns. They need PyTorch, which the ``neural`` extra installs."""

from widemargin._meta.neural.estimator import DeepKernelSVC

__all__ = ["DeepKernelSVC"]
