"""The coordinates that the optimiser moves in, and the penalty for moving."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin._meta.learning import expression
from widemargin._meta.learning.starts import Starts
from widemargin._support.arrays import Flags, Floats
from widemargin._support.forks import cached_property

# How far, in natural logarithms, a parameter is expected to move.
_SPREAD = 2.0
# A feature's share has Student's prior: most stay close together, and a few may go far.
_SHARE_SPREAD, _SHARE_FREEDOM = 0.7, 4.0
# What it costs to keep a term of a sum, and the square root of the number of features.
_TERM_COST, _FEATURES_COST = 1.0, 3.0


@dataclass(frozen=True)
class Chart:
    """Coordinates that are zero at `origin`.

    They are logarithms, so signs and zeros are kept, except for the coef0 of a sigmoid. The gammas
    of a kernel that has one for each feature only trade shares of Σ gamma × variance. That sum has
    a coordinate of its own, after those of the values.
    """

    starts: Starts
    origin: Floats

    @cached_property
    def groups(self) -> list[slice]:
        """The places of the gammas of each kernel that has one for each feature."""
        return [p.places for p in expression.parameters(self.starts.kernel) if p.is_per_feature]

    @cached_property
    def is_share(self) -> Flags:
        flags = np.zeros(len(self.origin) + len(self.groups), bool)
        for places in self.groups:
            flags[places] = True
        return flags

    @cached_property
    def moves(self) -> Flags:
        """Which coordinates have any effect, and are to be learned."""
        moves = self._is_additive | (self.origin != 0)
        moves[-2:] = self.starts.C is None, self.starts.epsilon is None
        for term in self.terms:
            moves[term.places] &= self.origin[term.weight] != 0
        return np.append(moves, [moves[places].any() for places in self.groups]).astype(bool)

    @cached_property
    def terms(self) -> list[expression.Term]:
        return list(expression.terms(self.starts.kernel))

    @cached_property
    def _is_additive(self) -> Flags:
        flags = np.zeros(len(self.origin), bool)
        for each in expression.parameters(self.starts.kernel):
            flags[each.places] = each.name in each.leaf._signed
        return flags

    def values(self, point: Floats) -> Floats:
        steps, totals = np.split(point.copy(), [len(self.origin)])
        for places, total in zip(self.groups, totals, strict=True):
            steps[places] += total - np.log(self._sizes(places, point).sum() or 1)
        return np.where(self._is_additive, self.origin + steps, self.origin * np.exp(steps))

    def pulled_back(self, point: Floats, gradient: Floats) -> Floats:
        """Turn a gradient in the values into one in the coordinates."""
        slopes, totals = gradient * np.where(self._is_additive, 1, self.values(point)), []
        for places in self.groups:
            totals.append(slopes[places].sum())
            sizes = self._sizes(places, point)
            slopes[places] -= totals[-1] * sizes / (sizes.sum() or 1)
        return np.append(slopes, totals)

    def _sizes(self, places: slice, point: Floats) -> Floats:
        shares = self.origin[places] * self.starts.variances
        return shares / (shares.sum() or 1) * np.exp(point[places])

    def penalty(self, point: Floats) -> tuple[float, Floats]:
        """Return the negative logarithm of a prior, and its gradient."""
        spreads = np.where(self.is_share, _SHARE_SPREAD, _SPREAD)
        squares = self.moves * (point / spreads) ** 2
        tails = self.is_share * squares / _SHARE_FREEDOM
        cost = np.where(self.is_share, _SHARE_FREEDOM * np.log1p(tails), squares).sum() / 2
        cost += _TERM_COST * sum(self.moves[term.weight] for term in self.terms)
        cost += _FEATURES_COST * sum(self.moves[places].sum() ** 0.5 for places in self.groups)
        return float(cost), self.moves * point / spreads**2 / (1 + tails)

    def without_term(self, term: expression.Term) -> "Chart":
        origin = self.origin.copy()
        origin[term.weight] = 0
        return replace(self, origin=origin)

    def without_features(self, dropped: Flags, point: Floats) -> tuple["Chart", Floats]:
        """Return a chart, and the point in it at which the other gammas are as they were."""
        origin, point, values = self.origin.copy(), point.copy(), self.values(point)
        for number, places in enumerate(self.groups, start=len(origin)):
            sizes = origin[places] * self.starts.variances
            kept = ~dropped & (sizes > 0)
            if kept.any():
                # The sum that is expected stays the same, and the shares are measured afresh.
                origin[places] *= kept * sizes.sum() / sizes[kept].sum()
                point[places] = kept * (point[places] - np.median(point[places][kept]))
                point[number] = np.log(
                    (kept * values[places]) @ self.starts.variances / sizes.sum()
                )
        return replace(self, origin=origin), point
