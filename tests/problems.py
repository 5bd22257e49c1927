"""Seeded data, and plain float64 formulas that share nothing with the package."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

import widemargin
from widemargin.kernels import (
    RBF,
    BSpline,
    Cosine,
    FeatureMap,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Sigmoid,
    Tanimoto,
)

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
KERNEL_ESTIMATORS = [*NAMES, "ClassMeanClassifier", "KernelLogisticRegression", "KernelRidge"]
ESTIMATORS = [*KERNEL_ESTIMATORS, "LinearSVC", "LinearSVR"]
KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    "rbf": {"kernel": "rbf", "gamma": 0.3},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5},
}


def make(name, **parameters):
    return getattr(widemargin, name)(**parameters)


def make_with(name, **parameters):
    """Like `make`, but leave out the parameters that this estimator lacks."""
    known = make(name).get_params()
    return make(name, **{key: value for key, value in parameters.items() if key in known})


def dataset(name, rows=120, columns=4, classes=2, seed=0):
    """Return overlapping classes, or a noisy curve for a regressor."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    if name.endswith(("SVR", "Ridge")):
        return X, np.sin(X[:, 0]) + X[:, 1] / 2 + 0.2 * rng.normal(size=rows)
    y = rng.permutation(rows) % classes
    angle = 2 * np.pi * y / classes
    X[:, :2] += 1.5 * np.column_stack([np.cos(angle), np.sin(angle)])
    return X + 0.5, y


def word_counts(rows, columns, per_row=30, seed=0):
    """Return unit rows in which a few columns are common and most are rare, and two classes."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    words = (columns ** rng.random((rows, per_row))).astype(np.int64) - 1
    words[:, 0] = 3 + y
    where = (np.arange(rows).repeat(per_row), words.ravel())
    X = sparse.csr_array((rng.random(words.size), where), shape=(rows, columns))
    X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
    return X, y


def class_name(value):
    return type(value).__name__


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def gram(X, Z, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    X, Z = dense(X), dense(Z)
    if kernel == "rbf":
        return np.exp(-gamma * cdist(X, Z, "sqeuclidean"))
    if kernel == "linear":
        return X @ Z.T
    argument = gamma * X @ Z.T + coef0
    return np.tanh(argument) if kernel == "sigmoid" else argument**degree


def outputs(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def signed_rows(count, columns=5, seed=0):
    """Return rows with many zeros, the first all zero and the last two equal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, columns)) * (rng.random((count, columns)) < 0.6)
    X[0], X[-1] = 0, X[-2]
    return X


def spline(t, degree):
    """The centred B-spline, by the Cox-de Boor recursion."""
    if degree == 1:
        return np.maximum(1 - np.abs(t), 0)
    half = (degree + 1) / 2
    left, right = spline(t + 0.5, degree - 1), spline(t - 0.5, degree - 1)
    return ((half + t) * left + (half - t) * right) / degree


def pairwise_matrix(formula, X, Z):
    # A few rows at a time stay in cache.
    parts = np.array_split(dense(X), X.shape[0] // 8 + 1)
    return np.vstack([formula(part[:, None, :], dense(Z)[None, :, :]) for part in parts])


def _dot(x, z):
    return (x * z).sum(-1)


def _ratio(top, bottom, otherwise):
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


def _laplacian(x, z):
    return np.exp(-0.7 * np.sqrt(_dot(x - z, x - z)))


def _matern(gamma, nu):
    def formula(x, z):
        t = np.sqrt(2 * nu * _dot(x - z, x - z)) * gamma
        return (1 + t + (nu == 2.5) * t**2 / 3) * np.exp(-t)

    return formula


def _spline_product(degree, width):
    return lambda x, z: (spline((x - z) / width, degree) / spline(0, degree)).prod(-1)


# Each kernel on five features, with its formula written out.
PAIRWISE = [
    (Linear(), _dot),
    (Polynomial(2, 0.5, 0.3), lambda x, z: (0.3 * _dot(x, z) + 0.5) ** 2),
    (Sigmoid(0.02, -0.2), lambda x, z: np.tanh(0.02 * _dot(x, z) - 0.2)),
    (RBF(0.4), lambda x, z: np.exp(-0.4 * _dot(x - z, x - z))),
    (RBF([1, 0.1, 0, 2, 0.5]), lambda x, z: np.exp(-((x - z) ** 2) @ [1, 0.1, 0, 2, 0.5])),
    (Laplacian(0.7), _laplacian),
    (Laplacian(0.3, norm=1), lambda x, z: np.exp(-0.3 * np.abs(x - z).sum(-1))),
    (Matern(0.7), _matern(0.7, 1.5)),
    (Matern(0.9, nu=2.5), _matern(0.9, 2.5)),
    (BSpline(1, 3), _spline_product(1, 3)),
    (BSpline(3, 1.5), _spline_product(3, 1.5)),
    (BSpline(7, 0.8), _spline_product(7, 0.8)),
    (Cosine(), lambda x, z: _ratio(_dot(x, z), np.sqrt(_dot(x, x) * _dot(z, z)), 0)),
    (Tanimoto(), lambda x, z: _ratio(_dot(x, z), _dot(x, x) + _dot(z, z) - _dot(x, z), 1)),
    (FeatureMap(lambda X: dense(X) ** 2), lambda x, z: _dot(x**2, z**2)),
    (
        0.5 * Linear() + Laplacian(0.7) * (Polynomial(2, 1, 0.1) + 2),
        lambda x, z: 0.5 * _dot(x, z) + _laplacian(x, z) * ((0.1 * _dot(x, z) + 1) ** 2 + 2),
    ),
]
