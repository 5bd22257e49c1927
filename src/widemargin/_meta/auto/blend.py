"""The members' weights, from rows that they did not see. For classes these also calibrate."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import optimize, special

from widemargin._model.ensemble import OutOfFold
from widemargin._support.arrays import Floats

# Of the normal priors: on the logarithm of a member's share, and on that of the weights' sum.
_SHARE_SPREAD, _SUM_SPREAD = 0.5, 0.3


@dataclass(frozen=True)
class HeldOut:
    values: Floats  # (members, outputs, rows)
    targets: Any  # class numbers, or quantities
    weights: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        fields = zip(*((part.values, part.targets, part.weights) for part in parts), strict=True)
        return cls(*(np.concatenate(each, axis=-1) for each in fields))

    @property
    def _has_classes(self) -> bool:
        return self.targets.dtype.kind == "i"

    def member_weights(self) -> Floats:
        """For regression they add up to 1. For classes their sum is an inverse temperature."""
        count = len(self.values)
        spreads = np.append(np.full(count, _SHARE_SPREAD), _SUM_SPREAD)

        def weights_at(point: Floats) -> Floats:
            logs = point * spreads
            return special.softmax(logs[:-1]) * np.exp(logs[-1] * self._has_classes)

        def cost(point: Floats) -> float:
            loss = self._loss(self._errors(np.tensordot(weights_at(point), self.values, 1)))
            surprise = loss if self._has_classes else np.log(loss + 1e-300)
            return float(len(self.targets) * surprise + point @ point / 2)

        start = np.zeros(count + 1)
        if not len(self.targets):
            return weights_at(start)
        bounds = optimize.Bounds(-10, 10)
        return weights_at(optimize.minimize(cost, start, method="L-BFGS-B", bounds=bounds).x)

    def best_alone(self) -> tuple[int, Self]:
        """Return the member that does best without the others, and its values."""
        alone = [replace(self, values=values[None]) for values in self.values]
        best = int(np.argmin([each.out_of_fold().loss for each in alone]))
        return best, alone[best]

    def out_of_fold(self) -> OutOfFold:
        """Each half of the rows is scored under the weights that the other half gives."""
        values = np.empty(self.values.shape[1:])
        for own in (0, 1):
            rest = slice(1 - own, None, 2)
            other = HeldOut(self.values[..., rest], self.targets[rest], self.weights[rest])
            values[:, own::2] = np.tensordot(other.member_weights(), self.values[..., own::2], 1)
        errors = self._errors(values)
        loss = self._loss(errors)
        if self._has_classes:
            score = np.average(logits(values).argmax(axis=0) == self.targets, weights=self.weights)
        else:
            spread = self._loss(self.targets - np.average(self.targets, weights=self.weights))
            score = 1 - (loss / spread) ** 2 if spread else np.nan
        return OutOfFold(errors, self.weights, float(score), loss)

    def _errors(self, values: Floats) -> Floats:
        if not self._has_classes:
            return self.targets - values[0]
        return -special.log_softmax(logits(values), axis=0)[
            self.targets, np.arange(values.shape[1])
        ]

    def _loss(self, errors: Floats) -> float:
        if self._has_classes:
            return float(np.average(errors, weights=self.weights))
        return float(np.sqrt(np.average(errors**2, weights=self.weights)))


def logits(values: Floats) -> Floats:
    """Return a line for each class, where two classes have only their log odds."""
    return values * [[-0.5], [0.5]] if len(values) == 1 else values
