"""Probabilities from rows that the network has not seen.

The final SVM's own folds cannot give them: every row's features were trained on its label.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from widemargin import _native
from widemargin._estimators.classification import SVC
from widemargin._meta.tuning.splits import Split
from widemargin._support.arrays import Flags, Floats, Integers

FOLDS = 3


def recalibrate(
    svm: SVC,
    classes: Integers,
    weights: Floats,
    splits: Iterable[Split],
    pair_values: Callable[[Integers, Integers], Floats],
) -> None:
    """Fit the SVM's sigmoids anew. A pair that no fold can score keeps the one that it has.

    `classes` and `weights` have an entry for each row. ``pair_values(train, test)`` trains a whole
    model, and returns a column of one-vs-one decision values for each pair of the classes in it.
    """
    found: dict[tuple[int, int], list[tuple[Integers, Floats]]] = {}
    for train, test in splits:
        known = np.unique(classes[train]).tolist()
        if len(known) < 2:
            continue
        values = pair_values(train, test).reshape(len(test), -1) * (-1 if len(known) == 2 else 1)
        for pair, column in zip(combinations(known, 2), values.T, strict=True):
            is_in_pair = np.isin(classes[test], pair)
            found.setdefault(pair, []).append((test[is_in_pair], column[is_in_pair]))
    sigmoids = svm._fit.sigmoids.copy()
    for place, pair in enumerate(combinations(range(len(svm.classes_)), 2)):
        if pair in found:
            rows, scores = map(np.concatenate, zip(*found[pair], strict=True))
            is_first = classes[rows] == pair[0]
            if is_first.any() and not is_first.all():
                sigmoids[:, place] = _sigmoid(scores, is_first, weights[rows])
    svm._adopt(replace(svm._fit, sigmoids=sigmoids))


def _sigmoid(scores: Floats, is_first: Flags, weights: Floats) -> Floats:
    """Return LIBSVM's A and B. Platt's targets stop short of 0 and 1, the more so for few rows."""
    smoothing = 1 / (2 + np.bincount(is_first))
    targets = np.where(is_first, 1 - smoothing[1], smoothing[0])
    return -np.array(_native.core().fit_sigmoid(scores, targets, weights))
