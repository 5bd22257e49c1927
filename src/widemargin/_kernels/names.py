"""The kernels that have a name, in Python and on the command line.

It imports nothing, so that ``--help`` can list them quickly.
"""

Value = int | float | str | list[float]

# Each one's class in `widemargin.kernels`, and its defaults. "scale" comes from the data.
KERNELS: dict[str, tuple[str, dict[str, Value]]] = {
    "rbf": ("RBF", {"gamma": "scale"}),
    "linear": ("Linear", {}),
    "poly": ("Polynomial", {"gamma": "scale", "degree": 3, "coef0": 0.0}),
    "sigmoid": ("Sigmoid", {"gamma": "scale", "coef0": 0.0}),
    "laplacian": ("Laplacian", {"gamma": "scale", "norm": 2}),
    "bspline": ("BSpline", {"degree": 3, "width": "scale"}),
    "cosine": ("Cosine", {}),
    "tanimoto": ("Tanimoto", {}),
    "spectrum": ("Spectrum", {"length": 3}),
}
ALIASES = {"polynomial": "poly"}


def defaults_of(name: str) -> dict[str, Value]:
    """Return a named kernel's parameters. "precomputed" has none."""
    return {} if name == "precomputed" else dict(KERNELS[ALIASES.get(name, name)][1])
