"""Kernels that are functions of inner products."""

import math
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any, ClassVar

import numpy as np
import scipy  # its slower modules load on first use
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.base import (
    MAYBE_INDEFINITE,
    SEMIDEFINITE,
    BuiltIn,
    Definiteness,
    is_number,
    is_whole,
)
from widemargin._kernels.plan import Leaf, Plan
from widemargin._kernels.scales import Scaled
from widemargin._support.arrays import Floats, Integers, Rows

_MOST_MAPPED_CELLS = 2**28


class Polynomial(Scaled, public=True):
    """The polynomial kernel, whose features are the products of up to `degree` columns.

    k(x, z) = (gamma ⟨x, z⟩ + coef0)^degree.

    Parameters
    ----------
    degree : int, default=3
        The degree of the polynomial.
    coef0 : float, default=1
        The constant term. The kernel is positive semidefinite if it is zero or more. With zero,
        only the products of exactly `degree` columns count.
    gamma : float, default=1
        The factor on the dot product. "scale" and "auto" let an estimator choose it, as in
        `~widemargin.SVC`.

    Examples
    --------
    >>> from widemargin.kernels import Polynomial
    >>> kernel = Polynomial(degree=2, coef0=0)
    >>> kernel([[1, 2]], [[3, 4]]).tolist()
    [[121.0]]
    >>> kernel.feature_map([[1, 2]]).round(3).tolist()  # x₁², √2 x₁x₂ and x₂²
    [[1.0, 2.828, 4.0]]
    """

    _names = ("poly", "polynomial")
    _defaults: ClassVar = {"gamma": "scale", "degree": 3, "coef0": 0.0}
    _learned = ("gamma", "coef0")
    _learning_defaults: ClassVar = {"coef0": 1.0}
    _remedy = "lower gamma or degree"

    def __init__(self, degree: int = 3, coef0: float = 1, gamma: float = 1) -> None:
        self.degree = degree
        self.coef0 = coef0
        self.gamma = gamma

    def feature_map(self, X: Any) -> Floats:
        """Return Φ(X), for which ``Φ(X) @ Φ(Z).T`` is the kernel.

        There is a column for each monomial of at most the kernel's degree, or of exactly that
        degree if coef0 is zero, in the order of scikit-learn's ``PolynomialFeatures``.
        """
        self._validate()
        self._require("coef0", self.coef0 >= 0, "zero or more for a feature map to exist")
        X = batches.numbers(X)
        rows, width = X.shape
        if self.degree == 0:
            return np.ones((rows, 1))
        columns = math.comb(width + self.degree - (self.coef0 == 0), self.degree)
        if columns * max(rows, width) > _MOST_MAPPED_CELLS:
            raise ValueError(
                f"the feature map of {width} features has {columns:,} columns, too many to compute "
                f"for {rows} rows: use the kernel, which never forms them"
            )
        by_degree = _monomials(math.sqrt(self.gamma) * batches.dense(X), self.degree)
        kept = list(islice(by_degree, 0 if self.coef0 else self.degree, None))
        monomials, powers = np.hstack([m for m, _ in kept]), np.vstack([p for _, p in kept])
        # The multinomial theorem, with √coef0 as one more coordinate.
        rest, gammaln = self.degree - powers.sum(axis=1), scipy.special.gammaln
        ways = gammaln(self.degree + 1) - gammaln(powers + 1).sum(axis=1) - gammaln(rest + 1)
        return monomials * np.sqrt(np.exp(ways).round() * float(self.coef0) ** rest)

    def _validate(self) -> None:
        self._require("degree", is_whole(self.degree), "a whole number, zero or more")
        self._require_gamma(self.gamma)
        self._require("coef0", is_number(self.coef0), "a finite number")

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        return (self.gamma * batches.products(X, Z) + self.coef0) ** self.degree

    def _plan(self, reference: Rows) -> Plan:
        return [Leaf("polynomial", float(self.gamma), float(self.coef0), int(self.degree))]

    def _definiteness(self) -> Definiteness:
        return SEMIDEFINITE if self.coef0 >= 0 else MAYBE_INDEFINITE

    def _gradient(self, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
        products = batches.products(X, Z)
        lower = (self.gamma * products + self.coef0) ** max(self.degree - 1, 0)
        slopes = self.degree * lower * W
        return [np.vdot(slopes, products), slopes.sum()]


class Sigmoid(Scaled, public=True):
    """The sigmoid or hyperbolic tangent kernel.

    k(x, z) = tanh(gamma ⟨x, z⟩ + coef0). It is not positive semidefinite in general, so a fit with
    it may reach only a local optimum.

    Parameters
    ----------
    gamma : float, default=1
        The factor on the dot product. "scale" and "auto" let an estimator choose it, as in
        `~widemargin.SVC`.
    coef0 : float, default=0
        The constant term.

    Examples
    --------
    >>> from widemargin.kernels import Sigmoid
    >>> Sigmoid(gamma=0.5)([[1, 0]], [[1, 0], [-2, 0]]).round(3).tolist()
    [[0.462, -0.762]]
    """

    _names = ("sigmoid",)
    _defaults: ClassVar = {"gamma": "scale", "coef0": 0.0}
    _learned = ("gamma", "coef0")
    _signed = ("coef0",)

    def __init__(self, gamma: float = 1, coef0: float = 0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    def _validate(self) -> None:
        self._require_gamma(self.gamma)
        self._require("coef0", is_number(self.coef0), "a finite number")

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        return np.tanh(self.gamma * batches.products(X, Z) + self.coef0)

    def _plan(self, reference: Rows) -> Plan:
        return [Leaf("sigmoid", float(self.gamma), float(self.coef0))]

    def _definiteness(self) -> Definiteness:
        return MAYBE_INDEFINITE

    def _gradient(self, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
        slopes = (1 - K * K) * W
        return [np.vdot(slopes, batches.products(X, Z)), slopes.sum()]


class Cosine(BuiltIn, public=True):
    """The cosine similarity, which compares the directions of two rows and ignores their lengths.

    k(x, z) = ⟨x, z⟩ / (‖x‖ ‖z‖), and 0 if either row is all zeros.

    Examples
    --------
    >>> from widemargin.kernels import Cosine
    >>> Cosine()([[1, 0]], [[5, 0], [1, 1], [0, 2]]).round(3).tolist()
    [[1.0, 0.707, 0.0]]
    """

    _names = ("cosine",)

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        return batches.products(_unit_rows(X), _unit_rows(Z))

    def _plan(self, reference: Rows) -> Plan:
        return [Leaf(embed=_unit_rows)]


class Tanimoto(BuiltIn, public=True):
    """The Tanimoto kernel, for rows of zeros and ones such as molecular fingerprints.

    k(x, z) = ⟨x, z⟩ / (‖x‖² + ‖z‖² - ⟨x, z⟩), and 1 if both rows are all zeros. On zeros and ones
    it is the Jaccard similarity.

    Examples
    --------
    >>> from widemargin.kernels import Tanimoto
    >>> Tanimoto()([[1, 1, 0, 0]], [[1, 1, 1, 1], [0, 0, 1, 1]]).tolist()
    [[0.5, 0.0]]
    """

    _names = ("tanimoto",)

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        shared = batches.products(X, Z)
        union = batches.squares(X)[:, None] + batches.squares(Z) - shared
        return np.divide(shared, union, out=np.ones_like(shared), where=union > 0)

    def _plan(self, reference: Rows) -> Plan:
        return [Leaf("tanimoto")]


def _monomials(X: Floats, degree: int) -> Iterator[tuple[Floats, Integers]]:
    """Yield the monomials of each degree from zero, and the power of each feature in each."""
    rows, width = X.shape
    values, powers = np.ones((rows, 1)), np.zeros((1, width), np.int64)
    yield values, powers
    starts = [0] * width  # of the monomials that have no feature before each
    for _ in range(degree):
        new = [values[:, start:] * X[:, [j]] for j, start in enumerate(starts)]
        raised = [powers[start:] + (np.arange(width) == j) for j, start in enumerate(starts)]
        starts = list(accumulate(map(len, raised[:-1]), initial=0))
        values, powers = np.hstack(new), np.vstack(raised)
        yield values, powers


def _unit_rows(X: Rows) -> Rows:
    def divided(rows: Rows, sizes: Floats) -> Rows:
        sizes = np.where(sizes > 0, sizes, 1)
        if not sparse.issparse(rows):
            return rows / sizes[:, None]
        values = rows.data / sizes.repeat(np.diff(rows.indptr))
        return sparse.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)

    # By the largest entry first, so that no square overflows or vanishes.
    X = divided(X, batches.dense(abs(X).max(axis=1)).ravel())
    return divided(X, np.sqrt(batches.squares(X)))
