"""Where learning may start. A kernel far from the data's own scale has no gradient to follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._kernels.base import Constant, understood
from widemargin._kernels.distance import RBF
from widemargin._kernels.scales import Sample, Scaled
from widemargin._meta.learning import expression
from widemargin._meta.learning.subsample import Folds
from widemargin._support.arrays import Floats, Rows
from widemargin._support.forks import cached_property

# In units of the targets' deviation.
_FIRST_EPSILON = 1 / 8


def column_variances(X: Rows, weights: Floats) -> Floats:
    """Return each column's variance, which is exactly zero if it is constant."""
    shares, X = weights / weights.sum(), batches.centred(X)[0]
    with np.errstate(over="ignore", invalid="ignore"):
        squares = shares @ (X * X)
        variances = squares - (shares @ X) ** 2
    if not np.isfinite(variances).all():
        raise ValueError("the distances between the rows of X overflow: scale X")
    return np.where(variances > np.maximum(1e-12 * squares, 1e-200), variances, 0)


@dataclass(frozen=True)
class Starts:
    kernel: Any
    folds: Folds
    C: float | None  # None if it is learned
    epsilon: float | None

    def as_given(self) -> Floats | None:
        """Return the user's own values, unless the kernel overflows there."""
        return self._completed(expression.values_of(self.kernel))

    def shapes(self) -> Iterator[bool]:
        """Yield whether to standardise: both, if it changes a gamma for each feature."""
        yield False
        if any(each.is_per_feature for each in expression.parameters(self.kernel)):
            given, standardised = (self.fitted(flag, 1) for flag in (False, True))
            if (
                given is None
                or standardised is None
                or not np.allclose(given, standardised, 0.3, 0)
            ):
                yield True

    def fitted(self, standardise: bool, fineness: float) -> Floats | None:
        """Return values at which each part of the kernel tells typical rows apart."""
        values = expression.values_of(self.kernel)
        scaled = [
            each
            for each in expression.parameters(self.kernel)
            if isinstance(each.leaf, Scaled)
            and each.name == each.leaf._scale
            and values[each.places].any()
        ]
        for each in scaled:
            own = values[each.places]
            if standardise and each.is_per_feature:
                units = self.variances ** (1 if isinstance(each.leaf, RBF) else 0.5)
                own[:] = np.divide(own > 0, units, out=0 * own, where=units > 0)
            leaf = expression.at(each.leaf, values[each.places.start :])
            own[:] = leaf._natural_scale(self._rows, self._sample, fineness)
        # Kernels of one kind are summed to offer several scales, so they keep their ratios.
        for kind in {type(each.leaf) for each in scaled}:
            alike = [e for e in scaled if type(e.leaf) is kind and not e.is_per_feature]
            places = [each.places.start for each in alike]
            if places:
                logs = np.log(expression.values_of(self.kernel)[places])
                values[places] *= np.exp(np.clip(logs - logs.mean(), -4, 4))
        # Each term of a sum gets the size that its weight says, whatever its own units are.
        for term in expression.terms(self.kernel):
            if values[term.weight] and type(term.kernel) is not Constant:
                weight, values[term.weight] = values[term.weight], 1
                square = self._typical_square(expression.at(term.kernel, values[term.places]))
                values[term.weight] = weight / square
        return self._completed(values)

    @cached_property
    def variances(self) -> Floats:
        return column_variances(self.folds.X, self.folds.weights)

    @cached_property
    def _sample(self) -> Sample:
        return Sample.of(self.folds.weights)

    @cached_property
    def _rows(self) -> Any:
        return batches.take(self.folds.X, self._sample.rows)

    def _typical_square(self, kernel: Any) -> float:
        return self._sample.usual_square(understood(kernel)._evaluate, self._rows)

    def _completed(self, values: Floats) -> Floats | None:
        """Append C and epsilon. C starts where a typical pair of rows is just within its bounds."""
        square = self._typical_square(expression.at(self.kernel, values))
        if not square < 1e100:
            return None
        C = self.C or 4 / (max(square, 1e-100) * float(np.median(self.folds.weights)))
        return np.append(values, [C, _FIRST_EPSILON if self.epsilon is None else self.epsilon])
