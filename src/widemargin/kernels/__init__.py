"""Kernels as values: pass one as ``kernel=``, call it on two batches, or add and multiply it."""

from widemargin._kernels.base import Constant, Kernel, Product, Sum
from widemargin._kernels.distance import RBF, BSpline, Laplacian, Matern
from widemargin._kernels.features import FeatureMap, Linear, Spectrum
from widemargin._kernels.mercer import MercerCheck, check_mercer
from widemargin._kernels.products import Cosine, Polynomial, Sigmoid, Tanimoto
from widemargin._kernels.syntax import parse

__all__ = [
    "RBF",
    "BSpline",
    "Constant",
    "Cosine",
    "FeatureMap",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "MercerCheck",
    "Polynomial",
    "Product",
    "Sigmoid",
    "Spectrum",
    "Sum",
    "Tanimoto",
    "check_mercer",
    "parse",
]
