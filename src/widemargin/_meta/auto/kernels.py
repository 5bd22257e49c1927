"""The members' kernels, as learning starts from them."""

from dataclasses import dataclass
from enum import IntEnum
from functools import reduce

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn, Product
from widemargin._kernels.distance import RBF, Laplacian, Matern
from widemargin._meta.learning.likelihood import Likelihood, Term
from widemargin._support.arrays import Flags, Floats, Integers, Rows


class Role(IntEnum):
    VALUE = 0  # a number, scaled robustly
    BLEND = 1  # halfway from that to its rank
    OTHER = 2  # an indicator, a word's weight or a cell of a sparse matrix


# For each term of each member: whether it is smooth, how it sees numbers, and its reach. The first
# member bends along the axes, as trees do. Each has a broad term, for the columns' own effects.
_MEMBERS = (
    ((False, Role.BLEND, 1.0), (False, Role.BLEND, 0.1)),
    ((True, Role.VALUE, 1.0), (False, Role.BLEND, 0.3)),
)
# More of them get a Gaussian factor, whose tiles skip zeros. On indicators it equals the Laplacian.
_MOST_DENSE_OTHERS = 40
# What a category or a text may add to the mean distance at first, where a number adds about 1.
_MOST_DISTANCE = 1.5
_PAIRS = 256


@dataclass(frozen=True)
class Features:
    columns: Integers  # of the table, that each comes from
    roles: Integers


def likelihoods(X: Rows, features: Features) -> list[Likelihood]:
    """Return one for each member. They know nothing of the targets."""
    is_other = features.roles == Role.OTHER
    columns = np.unique(features.columns, return_inverse=True)[1]
    parts = np.unique(2 * columns + is_other, return_inverse=True)[1]
    # RandomState's stream never changes.
    first, second = np.random.RandomState(0).randint(X.shape[0], size=(2, _PAIRS))
    apart = abs(batches.take(X, first) - batches.take(X, second))
    absolute, squares = apart.mean(axis=0), (apart * apart).mean(axis=0)

    # Two levels of a category differ in two indicators.
    usual = _MOST_DISTANCE / np.minimum(np.bincount(parts), 2)
    limited = usual / np.maximum(usual * np.bincount(parts, squares) / _MOST_DISTANCE, 1)
    is_gaussian = is_other & (sparse.issparse(X) or is_other.sum() > _MOST_DENSE_OTHERS)

    def term(is_smooth: bool, role: Role, reach: float) -> Term:
        weights = np.where(is_other, limited[parts], features.roles == role)
        mean = weights @ np.where(is_gaussian | is_smooth, squares, absolute)
        return Term(_kernel(weights * reach / (mean or 1), is_smooth, is_gaussian), reach)

    return [Likelihood([term(*each) for each in terms], columns, parts) for terms in _MEMBERS]


def _kernel(weights: Floats, is_smooth: bool, is_gaussian: Flags) -> BuiltIn:
    dense, factors = weights * ~is_gaussian, list[BuiltIn]()
    if dense.any():
        factors.append(Matern(np.sqrt(dense / 3)) if is_smooth else Laplacian(dense, norm=1))
    if is_gaussian.any():
        # Near zero, the Matérn kernel falls by half of the weighted squares.
        factors.append(RBF(weights * is_gaussian / (2 if is_smooth else 1)))
    return reduce(Product, factors)
