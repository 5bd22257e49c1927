"""Seeded fits across formulations, kernels, weights and scales, judged by the textbook."""

import itertools

import numpy as np
import pytest
from problems import KERNELS, NAMES, dataset, gram, make, outputs
from scipy import sparse
from textbook import breach, coefficients

GRID = list(
    itertools.product(
        NAMES, ["linear", "poly", "rbf", "precomputed"], ["even", "mild", "wild"], [1e-3, 1, 1e3]
    )
)


def draw_weights(kind, rng, rows):
    if kind == "even":
        return np.ones(rows)
    return rng.integers(1, 4, rows) / 2 if kind == "mild" else 10 ** rng.uniform(-2, 2, rows)


def greatest_nu(name, y, weights):
    return 2 * np.bincount(y, weights).min() / weights.sum() if name == "NuSVC" else 1


@pytest.mark.filterwarnings("ignore:.*scale")
@pytest.mark.parametrize(("name", "kernel", "weighting", "scale"), GRID)
def test_a_fit_meets_the_kkt_conditions(name, kernel, weighting, scale):
    seed = GRID.index((name, kernel, weighting, scale))
    rng = np.random.default_rng(seed)
    X, y = dataset(name, rng.choice([15, 90, 600]), rng.choice([2, 6]), seed=seed)
    X[:, 1:] *= rng.random(X[:, 1:].shape) < 0.7
    weights = draw_weights(weighting, rng, len(X))
    formula = KERNELS["rbf" if kernel == "precomputed" else kernel].copy()
    if name.endswith("SVR"):
        y = y * scale
    if kernel == "linear":
        X = X * scale ** (1 / 3)
    else:
        X, formula["gamma"] = X * scale, formula["gamma"] / scale**2
    K = gram(X, X, **formula)

    model = make(name, **formula | {"kernel": kernel}, tol=rng.choice([1e-3, 1e-5]))
    share = rng.uniform(0.6, 0.95) if name == "NuSVC" else rng.uniform(0.05, 0.95)
    drawn = {
        "C": 10 ** rng.uniform(-2, 3),
        "nu": share * greatest_nu(name, y, weights),
        "epsilon": rng.choice([0, 0.1]) * scale,
    }
    model.set_params(**{key: drawn[key] for key in drawn.keys() & model.get_params().keys()})
    rows = K if kernel == "precomputed" else sparse.csr_array(X) if seed % 2 else X
    model.fit(rows, y, sample_weight=weights)
    assert model.certificate_.status == "optimal"
    assert breach(model, K, y, weights) <= 1.5


@pytest.mark.parametrize("name", NAMES)
def test_the_check_sees_a_wrong_model(name):
    X, y = dataset(name)
    model = make(name, **KERNELS["rbf"]).fit(X, y)
    assert breach(model, gram(X, X, gamma=0.3), y) <= 1.5 < breach(model, gram(X, X, gamma=0.31), y)


def errors_of(model, X, y):
    """Say which rows are outliers, inside the margin, or outside the tube."""
    name = type(model).__name__
    if name == "OneClassSVM":
        return model.predict(X) < 0
    if name == "NuSVC":
        return (2 * y - 1) * outputs(model, X) < 1 - 1.5 * model.tol
    distance = np.abs(y - outputs(model, X))
    return distance > distance[model.support_].min() + 3 * model.tol


@pytest.mark.parametrize("name", ["NuSVC", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("share", [1e-9, 1e-5, 0.01, 0.3, 0.9, 1 - 1e-9, 1])
@pytest.mark.parametrize(("rows", "weighting"), [(50, "even"), (50, "wild"), (600, "mild")])
def test_nu_bounds_the_errors_and_the_support(name, share, rows, weighting):
    X, y = dataset(name, rows)
    weights = draw_weights(weighting, np.random.default_rng(rows), rows)
    nu = share * greatest_nu(name, y, weights)
    model = make(name, nu=nu, gamma=0.5).fit(X, y, sample_weight=weights)
    assert model.certificate_.status == "optimal"
    assert weights[errors_of(model, X, y)].sum() <= nu * weights.sum() * (1 + 1e-9)
    # A tube that has shrunk to nothing leaves some of nu unused.
    used = np.abs(coefficients(model, rows)).sum() / weights.sum() if name == "NuSVR" else nu
    assert weights[model.support_].sum() >= used * weights.sum() * (1 - 1e-9)
