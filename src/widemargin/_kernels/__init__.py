"""Kernels as values. A class has its name, formula, natural scale, derivative and native plan."""

# For `--help`, which must list them without waiting for NumPy. A test holds it to the classes.
NAMES = (
    *("rbf", "linear", "poly", "sigmoid", "laplacian", "matern", "bspline"),
    *("cosine", "tanimoto", "spectrum"),
)
