"""The measures in LIBSVM's result lines, gathered a batch of rows at a time."""

import math

import numpy as np

from widemargin._support.arrays import Floats


class Tally:
    def __init__(self) -> None:
        self.count = self.correct = 0
        self._errors = 0.0
        # Of predictions and targets. Sums are measured from the first row's, to keep their digits.
        self._origin, self._sums, self._products = np.zeros(2), np.zeros(2), np.zeros((2, 2))

    def add(self, predicted: Floats, targets: Floats) -> None:
        both = np.array([predicted, targets], np.float64)
        if not self.count:
            self._origin = both[:, 0].copy()
        self.count += len(targets)
        self.correct += int(np.count_nonzero(predicted == targets))
        with np.errstate(over="ignore", invalid="ignore"):
            self._errors += float(np.square(predicted - targets).sum())
            both -= self._origin[:, None]
            self._sums += both.sum(axis=1)
            self._products += both @ both.T

    @property
    def accuracy(self) -> float:
        return 100 * self.correct / self.count if self.count else math.nan

    @property
    def squared_error(self) -> float:
        return self._errors / self.count if self.count else math.nan

    @property
    def squared_correlation(self) -> float:
        with np.errstate(all="ignore"):
            scatter = self.count * self._products - np.outer(self._sums, self._sums)
            return float(scatter[0, 1] ** 2 / (scatter[0, 0] * scatter[1, 1]))
