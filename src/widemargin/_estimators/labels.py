"""Class labels and class weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin._support.arrays import Flags, Floats


def weigh_classes(class_weight: Any, labels: NDArray[Any], totals: Floats) -> tuple[Floats, Flags]:
    """Return each class's multiplier and whether it stays, given the total weight of its rows."""
    multipliers = _class_multipliers(class_weight, labels, totals)
    # A class without weight is a class without rows.
    kept = totals * multipliers > 0
    if np.count_nonzero(kept) < 2:
        why = "" if kept.all() else " with positive weight"
        raise ValueError(
            f"The number of classes has to be greater than one; got {kept.sum()} class{why}"
        )
    return multipliers, kept


def _class_multipliers(class_weight: Any, labels: NDArray[Any], totals: Floats) -> Floats:
    if not class_weight:
        return np.ones(len(labels))
    if class_weight == "balanced":
        present = totals > 0
        return present * totals.sum() / (present.sum() * np.where(present, totals, 1))
    unweighted = [label for label in labels if label not in class_weight]
    # Extra keys alone are harmless: a fold of the data may lack a class.
    if unweighted and len(labels) - len(unweighted) != len(class_weight):
        raise ValueError(
            f"class_weight has the keys {list(class_weight)}, but the classes are {labels.tolist()}"
        )
    multipliers = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
    if not np.isfinite(multipliers).all():
        raise ValueError(f"class_weight must be finite, but it is {class_weight}")
    return np.maximum(multipliers, 0)
