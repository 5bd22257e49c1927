"""Which copies of a row a fold must keep together."""

from typing import Any

import numpy as np

from widemargin._kernels.base import BuiltIn
from widemargin._solver.discrete import is_discrete
from widemargin._solver.duplicates import duplicate_groups
from widemargin._support.arrays import Integers

# Under so many distinct rows cannot fill the folds, and with so many copies each are not meant to.
_FEWEST_DISTINCT, _MANY_COPIES = 10, 4


def first_copies(kernel: BuiltIn, X: Any, rows: Integers, classes: Integers) -> Integers:
    """Return, for each of `rows`, the place among them of the first that it is a copy of.

    A row stands for itself where its copies are the only way to learn it: in discrete data, which
    new rows will repeat, and in a class that has no other rows.
    """
    _, firsts, codes = np.unique(
        duplicate_groups(kernel, X, rows), return_index=True, return_inverse=True
    )
    places = np.arange(len(rows))
    is_few = len(firsts) < _FEWEST_DISTINCT and len(rows) >= _MANY_COPIES * len(firsts)
    if is_few or is_discrete(kernel, X, rows[firsts], len(rows)):
        return places
    distinct = np.bincount(np.unique(classes * len(firsts) + codes) // len(firsts))
    return np.where(distinct[classes] > 1, firsts[codes], places)
