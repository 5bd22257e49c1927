"""Each kind of SVM, as a way to pose the one quadratic programme and to read its solution."""

import math
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import ClassVar

import numpy as np

from widemargin._engines.problem import Balance, Problems, Samples
from widemargin._support.arrays import Floats

# With C = inf, every constraint then holds to 1e-6.
_HARD_TOL = 5e-7


@dataclass(frozen=True)
class Formulation:
    """The fields of a subclass are named after its estimator's parameters."""

    name: ClassVar[str]
    variables_per_row: ClassVar[int] = 1
    # Coefficients that sum to zero make the linear kernel blind to a shift of the data.
    sums_to_zero: ClassVar[bool] = True
    has_margin: ClassVar[bool] = False  # one that is found by solving, and so need not be 1

    @classmethod
    def of(cls, estimator: object) -> "Formulation":
        return cls(**{each.name: float(getattr(estimator, each.name)) for each in fields(cls)})

    def pose(self, samples: Samples) -> Problems:
        raise NotImplementedError

    @property
    def is_hard(self) -> bool:
        return math.isinf(getattr(self, "C", 0))

    def tolerance(self, samples: Samples, tol: float) -> Floats:
        return (min(tol, _HARD_TOL) if self.is_hard else tol) * np.minimum(self.scale(samples), 1)

    def scale(self, samples: Samples) -> Floats:
        """Return the natural size of the gradient. Below 1, it tightens the tolerance."""
        return np.ones(len(samples))

    def merge(self, beta: Floats) -> Floats:
        """Return the sum of each row's variables."""
        return beta

    def margin(self, offsets: Floats) -> Floats:
        """Return what β must be divided by to give the model's coefficients."""
        return np.ones(offsets.shape[1])

    def settle(self, balance: Balance, rounding: Floats, tol: Floats) -> Floats:
        """Return the offsets that the model will use."""
        return balance.offsets

    # The way back, from a model's coefficients and intercept to the programme.

    def recover_margin(self, samples: Samples, coefficients: Floats) -> Floats:
        return np.ones(len(samples))

    def unfold(self, samples: Samples, merged: Floats, residuals: Floats) -> Floats:
        """Return β, given the sum of each row's variables."""
        return self.split(merged)

    def split(self, merged: Floats) -> Floats:
        """Return the least β whose variables have these sums on each row."""
        return merged

    def carry(self, samples: Samples, coefficients: Floats, earlier: "Formulation") -> Floats:
        """Guess the sum of each row's variables, from a model that had other parameters."""
        return coefficients

    def offsets_of(self, mean_offset: Floats, margin: Floats, balance: Balance) -> Floats:
        return balance.offsets - balance.offsets.mean(axis=0) + mean_offset


@dataclass(frozen=True)
class CClassification(Formulation):
    """β = yα with 0 ≤ α ≤ C."""

    name = "c_svc"
    C: float

    def pose(self, samples: Samples) -> Problems:
        bound = samples.targets * self.C * samples.weights
        return _boxed(samples, bound, linear=-samples.targets, start=np.zeros(len(bound)))


@dataclass(frozen=True)
class NuClassification(Formulation):
    """β = yα with 0 ≤ α ≤ 1, and each class's α summing to nu/2 of all the weight."""

    name = "nu_svc"
    has_margin = True
    nu: float

    def pose(self, samples: Samples) -> Problems:
        start = samples.targets * _filled(samples, self.nu / 2)
        bound = samples.targets * samples.weights
        return _boxed(samples, bound, linear=np.zeros_like(bound), start=start, by_sign=True)

    def margin(self, offsets: Floats) -> Floats:
        return (offsets[1] - offsets[0]) / 2

    def recover_margin(self, samples: Samples, coefficients: Floats) -> Floats:
        size = samples.total(np.abs(coefficients))
        return self.nu * samples.total(samples.weights) / np.where(size > 0, size, 1)

    def carry(self, samples: Samples, coefficients: Floats, earlier: Formulation) -> Floats:
        # If rows have been added, the sums overstate the earlier margin, but the bounds do not.
        fullest = samples.most(np.abs(coefficients) / samples.weights)
        by_bounds = 1 / np.where(fullest > 0, fullest, 1)
        margin = np.minimum(earlier.recover_margin(samples, coefficients), by_bounds)
        return coefficients * samples.spread(margin)

    def offsets_of(self, mean_offset: Floats, margin: Floats, balance: Balance) -> Floats:
        return np.array([mean_offset - margin, mean_offset + margin])


@dataclass(frozen=True)
class OneClass(Formulation):
    """0 ≤ β ≤ 1, summing to nu of all the weight."""

    name = "one_class"
    sums_to_zero = False
    nu: float

    def pose(self, samples: Samples) -> Problems:
        start = _filled(samples, self.nu)
        return _boxed(samples, samples.weights, linear=np.zeros_like(start), start=start)

    def scale(self, samples: Samples) -> Floats:
        return self.nu * samples.total(samples.weights)

    def settle(self, balance: Balance, rounding: Floats, tol: Floats) -> Floats:
        # Every row on the boundary must come out an inlier, or nu would not bound the outliers.
        clearance = rounding + np.minimum(1e-12 * np.abs(balance.offsets), 0.1 * tol)
        return np.maximum(balance.offsets, balance.top + clearance)


@dataclass(frozen=True)
class Regression(Formulation):
    """A row's coefficient is the sum of one variable in [0, C] and one in [-C, 0]."""

    variables_per_row = 2
    C: float

    def scale(self, samples: Samples) -> Floats:
        extent = samples.most(samples.targets) - samples.least(samples.targets)
        return np.where(extent > 0, extent, 1)

    def merge(self, beta: Floats) -> Floats:
        return beta[::2] + beta[1::2]

    def split(self, merged: Floats) -> Floats:
        return np.column_stack([np.maximum(merged, 0), np.minimum(merged, 0)]).ravel()

    @property
    def _bounds(self) -> tuple[float, float]:
        return self.C, -self.C

    def _doubled(self, samples: Samples, tube: float, start: Floats, by_sign: bool) -> Problems:
        sign = np.tile([1.0, -1.0], len(samples.rows))
        return _boxed(
            samples,
            np.outer(samples.weights, self._bounds).ravel(),
            linear=sign * tube - samples.targets.repeat(2),
            start=sign * start.repeat(2),
            by_sign=by_sign,
        )


@dataclass(frozen=True)
class EpsilonRegression(Regression):
    name = "epsilon_svr"
    epsilon: float

    def pose(self, samples: Samples) -> Problems:
        return self._doubled(samples, self.epsilon, np.zeros(len(samples.rows)), by_sign=False)


@dataclass(frozen=True)
class QuantileRegression(Regression):
    """A tube of no width, with the price C τ for a target above it and C (1 - τ) for one below."""

    name = "quantile_svr"
    quantile: float

    @property
    def _bounds(self) -> tuple[float, float]:
        return self.C * self.quantile, self.C * (self.quantile - 1)

    def pose(self, samples: Samples) -> Problems:
        return self._doubled(samples, 0.0, np.zeros(len(samples.rows)), by_sign=False)


@dataclass(frozen=True)
class NuRegression(Regression):
    """The variables of each sign sum to C nu/2 of all the weight, which sets the tube's width."""

    name = "nu_svr"
    nu: float

    def pose(self, samples: Samples) -> Problems:
        return self._doubled(samples, 0.0, self.C * _filled(samples, self.nu / 2), by_sign=True)

    def unfold(self, samples: Samples, merged: Floats, residuals: Floats) -> Floats:
        beta = super().unfold(samples, merged, residuals)
        # Where the tube has no width, a row's two variables can cancel, unseen in the model.
        # The optimum puts what is missing on the rows that are fitted best.
        for first, last in pairwise(samples.starts):
            bound, size = self.C * samples.weights[first:last], np.abs(merged[first:last])
            missing = (self.nu * bound.sum() - size.sum()) / 2
            if missing > 1e-10 * size.sum():
                order = np.argsort(np.abs(residuals[first:last]))
                room = np.maximum(bound - size, 0)[order]
                extra = np.clip(missing - (room.cumsum() - room), 0, room)
                beta.reshape(-1, 2)[first + order] += extra[:, None] * [1, -1]
        return beta

    def offsets_of(self, mean_offset: Floats, margin: Floats, balance: Balance) -> Floats:
        # The model has no tube. Where a sign has no free variable, its offset has a range, so
        # the tube is one that suits the intercept.
        own = balance.offsets
        least = np.minimum(balance.top, own) - mean_offset
        most = np.maximum(balance.bottom, own) - mean_offset
        narrowest, widest = np.maximum(least[0], -most[1]), np.minimum(most[0], -least[1])
        suited = np.clip((own[0] - own[1]) / 2, narrowest, widest)
        tube = np.where(narrowest <= widest, suited, (narrowest + widest) / 2)
        return np.array([mean_offset + tube, mean_offset - tube])


FORMULATIONS: dict[str, type[Formulation]] = {
    kind.name: kind
    for kind in (
        CClassification,
        NuClassification,
        OneClass,
        EpsilonRegression,
        NuRegression,
        QuantileRegression,
    )
}


def _boxed(
    samples: Samples, bound: Floats, *, linear: Floats, start: Floats, by_sign: bool = False
) -> Problems:
    """Return problems whose variables lie between zero and `bound`."""
    is_doubled = len(bound) > len(samples.rows)
    return Problems(
        starts=2 * samples.starts if is_doubled else samples.starts,
        rows=samples.rows.repeat(2) if is_doubled else samples.rows,
        linear=linear,
        low=np.minimum(bound, 0.0),
        high=np.maximum(bound, 0.0),
        group=(bound < 0).view(np.uint8) if by_sign else np.zeros(len(bound), np.uint8),
        start=start,
    )


def _filled(samples: Samples, share: float) -> Floats:
    """Fill each class's first rows to their weight, until they hold a share of all the weight."""
    wanted = samples.spread(share * samples.total(samples.weights))
    filled = np.clip(wanted - samples.earlier_weight, 0, samples.weights)
    # A row left a rounding error away from a bound would pass for free, and set the intercept.
    rounding = 1e-13 * wanted
    return np.where(samples.weights - filled < rounding, samples.weights, filled) * (
        filled > rounding
    )
