"""Kernels as games: each player adds a term to a sum, and the kernel is a function of that sum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances

from widemargin import _native
from widemargin._data import batches
from widemargin._explain.quadrature import coin_cumulants, gaussian_mixture, rules_for
from widemargin._kernels.base import BuiltIn, Constant, Product, Sum, operands
from widemargin._kernels.distance import RBF, BSpline, Laplacian, Matern, squared_distances
from widemargin._kernels.features import Linear
from widemargin._kernels.plan import only_leaf
from widemargin._kernels.products import Polynomial
from widemargin._kernels.syntax import spell
from widemargin._support.arrays import Flags, Floats, Rows

# The cumulants of a higher power cancel away too many digits.
_MOST_DEGREE = 16
_LEAST_FACTOR = 1e-300


@dataclass(frozen=True)
class Term:
    """What a player adds, once each feature of both rows has been multiplied by `stretch`."""

    of_cells: Callable[[Floats, Floats], Floats]  # for a player of one feature, broadcasting
    of_rows: Callable[[Rows, Rows], Floats]  # for a player of several, between all their rows
    stretch: Any


@dataclass(frozen=True)
class Game:
    """exp(-sum), which is a product of a factor for each player."""

    layers: tuple[tuple[Term, ...], ...]  # each has its own sum, and most games have one
    cost = 1  # roughly, in products

    def values(self, pool: Any, rows: Floats, background: Floats, tolerance: float) -> Floats:
        """Return the Shapley values of each k(·, vector), summed over the background.

        The terms are (rows, layers, players, vectors), and the result lacks the layers.
        """
        out = np.empty(rows[:, 0].shape)
        # The errors of a mixture's terms add up.
        tables: Any = *self._mixture(tolerance), *rules_for(rows.shape[2]), tolerance / self.cost
        _native.core().shapley_of_exponentials(pool, rows, background, out, *tables)
        return out

    def reads(self, width: int) -> Flags:
        """Return which features it depends on."""
        stretches = (np.broadcast_to(term.stretch, width) for own in self.layers for term in own)
        return np.any([stretch != 0 for stretch in stretches], axis=0)

    def _mixture(self, tolerance: float) -> tuple[Floats, Floats]:
        return np.ones(1), np.ones(1)


@dataclass(frozen=True)
class MaternGame(Game):
    """A function of the Euclidean distance, which is no product, but a mixture of them.

    A second layer multiplies it by exp(-sum).
    """

    nu: float
    cost = 6

    def _mixture(self, tolerance: float) -> tuple[Floats, Floats]:
        return gaussian_mixture(self.nu, tolerance)


@dataclass(frozen=True)
class PowerGame(Game):
    """(offset + sum)^degree."""

    offset: float
    degree: int

    def values(self, pool: Any, rows: Floats, background: Floats, tolerance: float) -> Floats:
        out, tables = np.empty(rows[:, 0].shape), coin_cumulants(self.degree)
        _native.core().shapley_of_power(pool, rows, background, out, self.offset, *tables)
        return out


class NoFormula(ValueError):
    """The model is one whose Shapley values cannot be had exactly."""


def games_of(kernel: BuiltIn) -> list[tuple[float, Game | None]]:
    """Return the kernel as a weighted sum of games, less constants. None is the linear kernel."""
    games: list[tuple[float, Game | None]] = []
    for weight, factors in _multiplied_out(kernel):
        if not (weight and factors):
            continue
        first = factors[0]
        is_linear = isinstance(first, Polynomial) and first.degree == 1
        if len(factors) == 1 and (is_linear or isinstance(first, Linear)):
            games.append((weight * getattr(first, "gamma", 1), None))
        elif game := _product([_game(factor) for factor in factors]):
            games.append((weight, game))
        else:
            raise NoFormula(
                f"there is no formula for the Shapley values of the kernel {_named(factors)}. "
                "There is for rbf, laplacian, matern, bspline, linear, poly up to degree "
                f"{_MOST_DEGREE} and their sums, and for the first four times rbf, bspline or "
                "laplacian(norm=1)"
            )
    return games


def _product(factors: list[Game | None]) -> Game | None:
    if len(factors) == 1:
        return factors[0]
    terms = tuple(game.layers[0][0] for game in factors if type(game) is Game)
    others = [game for game in factors if type(game) is not Game]
    if not others:
        return Game((terms,))
    if len(others) == 1 and isinstance(others[0], MaternGame):
        return replace(others[0], layers=(*others[0].layers, terms))
    return None


def _named(factors: list[BuiltIn]) -> str:
    return " * ".join(f"{spell(factor):.80}" for factor in factors)


def _multiplied_out(kernel: BuiltIn) -> list[tuple[float, list[BuiltIn]]]:
    """Return the terms of a sum, each as a number and the factors that are not constant."""
    if isinstance(kernel, Constant):
        return [(float(kernel.constant_value), [])]
    if isinstance(kernel, Polynomial) and kernel.degree == 0:
        return [(1.0, [])]
    if isinstance(kernel, Sum):
        return [term for part in operands(kernel, Sum) for term in _multiplied_out(part)]
    if isinstance(kernel, Product):
        left, right = map(_multiplied_out, kernel._parts())
        return [(a * b, first + second) for a, first in left for b, second in right]
    return [(1.0, [kernel])]


def _game(kernel: BuiltIn) -> Game | None:
    gamma = np.asarray(getattr(kernel, "gamma", 1), np.float64)[()]
    if isinstance(kernel, RBF):
        return Game(_alone(_squared_difference, _squared_distances, np.sqrt(gamma)))
    if isinstance(kernel, Laplacian) and kernel.norm == 1:
        return Game(_alone(_absolute_difference, _manhattan_distances, gamma))
    if isinstance(kernel, Laplacian | Matern):
        nu = float(getattr(kernel, "nu", 0.5))
        return MaternGame(
            _alone(_squared_difference, _squared_distances, np.sqrt(2 * nu) * gamma), nu
        )
    if isinstance(kernel, BSpline):
        unit = BSpline(kernel.degree)
        return Game(
            _alone(partial(_log_spline, unit), partial(_log_splines, unit), 1 / kernel.width)
        )
    if isinstance(kernel, Polynomial) and kernel.degree <= _MOST_DEGREE:
        layers = _alone(np.multiply, batches.products, np.sqrt(gamma))
        return PowerGame(layers, float(kernel.coef0), int(kernel.degree))
    return None


def _alone(of_cells: Any, of_rows: Any, stretch: Any) -> tuple[tuple[Term]]:
    return ((Term(of_cells, of_rows, stretch),),)


def _squared_difference(x: Floats, z: Floats) -> Floats:
    differences = x - z
    return np.square(differences, out=differences)


def _squared_distances(X: Rows, Z: Rows) -> Floats:
    return squared_distances(X, Z, 1.0) if sparse.issparse(X) else cdist(X, Z, "sqeuclidean")


def _absolute_difference(x: Floats, z: Floats) -> Floats:
    differences = x - z
    return np.abs(differences, out=differences)


def _manhattan_distances(X: Rows, Z: Rows) -> Floats:
    return manhattan_distances(X, Z) if sparse.issparse(X) else cdist(X, Z, "cityblock")


def _log_spline(kernel: BSpline, x: Floats, z: Floats) -> Floats:
    distances, knots = _absolute_difference(x, z), only_leaf(kernel._plan(None)).spline_weights()
    pieces = (
        weight * np.maximum(knot - distances, 0) ** kernel.degree for knot, weight in knots.items()
    )
    return -np.log(np.clip(sum(pieces), _LEAST_FACTOR, 1))


def _log_splines(kernel: BSpline, X: Rows, Z: Rows) -> Floats:
    # On sparse rows the formula loops over its second argument, and X has the fewer.
    return -np.log(np.clip(kernel._evaluate(Z, X).T, _LEAST_FACTOR, 1))
