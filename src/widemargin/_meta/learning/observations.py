"""The rows as a Gaussian process takes them: each distinct one once, with its mean target."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.features import Linear
from widemargin._solver.duplicates import duplicate_groups, is_discrete
from widemargin._support.arrays import Floats, Integers, Rows

# Under so many distinct rows with so many copies each, the copies are separate observations.
_FEW_ROWS, _MANY_COPIES = 10, 4
_WIDEST_DENSE_BLOCK = 1024
LEAST_NOISE = 1e-4  # as a share of the targets' variance


class Block(NamedTuple):
    X: Rows
    Y: Floats
    weights: Floats


@dataclass(frozen=True)
class Observations:
    """Copies of a row would pass for proof that there is no noise, so they only add weight."""

    source: Rows
    rows: Integers  # of the source
    Y: Floats  # (rows, targets), centred and divided by the root of `variance`
    weights: Floats  # in units of `unit`. A row's noise is in inverse proportion
    unit: float  # the sample weight of one observation
    variance: float  # of the rows' mean targets
    scatter: float  # the variance of the targets around those means, over `variance`
    noise: float | None  # likewise, if repeated rows of discrete data show it
    freedom: int  # how many of the targets vary independently

    @classmethod
    def of(cls, X: Rows, targets: Any, weights: Floats) -> Self:
        """`targets` are class numbers or quantities. Rows without weight are left out."""
        rows = np.flatnonzero(weights)
        Y, weights = as_columns(targets[rows]), weights[rows]
        groups = duplicate_groups(Linear(), X, rows)
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        totals = np.bincount(groups, weights)
        shares = sparse.csr_array((weights / totals[groups], (groups, np.arange(len(rows)))))
        Y -= np.average(Y, axis=0, weights=weights)
        means = shares @ Y
        scatter = np.average(np.mean((Y - means[groups]) ** 2, axis=1), weights=weights)
        variance = np.average(np.mean(means**2, axis=1), weights=totals)
        variance = max(variance, LEAST_NOISE * scatter) or 1.0

        count = len(rows) if (weights % 1).any() else int(weights.sum())
        is_few = len(totals) < _FEW_ROWS and count >= _MANY_COPIES * len(totals)
        unit, noise = np.median(totals), None
        if is_few or is_discrete(Linear(), X, rows[firsts], count):
            unit = weights.sum() / count
            noise = LEAST_NOISE + scatter / variance * count / (count - len(totals))
        scaled = means / np.sqrt(variance), totals / unit, unit, variance, scatter / variance
        return cls(X, rows[firsts], *scaled, noise, max(Y.shape[1] - 1, 1))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def evidence(self) -> int:
        """How many independent values there are to explain."""
        return len(self) * self.freedom

    def block(self, places: Integers) -> Block:
        X = batches.take(self.source, self.rows[places])
        is_narrow = sparse.issparse(X) and X.shape[1] <= _WIDEST_DENSE_BLOCK
        return Block(batches.dense(X) if is_narrow else X, self.Y[places], self.weights[places])


def as_columns(targets: Any) -> Floats:
    """Return quantities or the second of two classes as a column, and more classes as one each."""
    if targets.dtype.kind != "i":
        return targets[:, None].copy()
    classes = np.unique(targets)
    return (targets[:, None] == (classes[1:] if len(classes) == 2 else classes)).astype(np.float64)
