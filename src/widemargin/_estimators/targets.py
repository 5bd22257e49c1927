"""What comes with the rows of X: labels, sample weights and class weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from widemargin._data.cluster.collections import computed
from widemargin._support.arrays import Flags, Floats, all_finite


def require_no_missing(labels: Any, name: str = "y") -> None:
    """Raise ValueError for None, NaN, NaT or pd.NA in labels that are not plain numbers.

    Call it before they become an array: NumPy makes text of a NaN in a list of text.
    """
    dtype = getattr(labels, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufcSU":
        return
    cells = np.asarray(labels, dtype=object)
    if cells.ndim == 0:
        return
    import pandas as pd

    if len(places := np.argwhere(pd.isna(cells))):
        raise ValueError(
            f"Input {name} contains NaN or another missing value: row {places[0, 0]} is "
            f"{cells[tuple(places[0])]!r}. Drop such rows, or fill them in"
        )


def _plain_classes(y: Any) -> NDArray[Any] | None:
    """Return the distinct labels in order, if they are few, and text or whole numbers."""
    if not (isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "biufU"):
        return None
    # Sorting few distinct values takes a fraction of the time in which np.unique hashes them.
    ordered, is_first = np.sort(y), np.empty(len(y), bool)
    is_first[:1], is_first[1:] = True, ordered[1:] != ordered[:-1]
    labels: NDArray[Any] = ordered[is_first]
    if 2 * len(labels) > len(y):
        return None
    if y.dtype.kind != "f":
        return labels
    are_whole = all(abs(label) < 2**31 and label == int(label) for label in labels.tolist())
    return labels if are_whole else None


def quantities(y: Any) -> Floats:
    """Return a regression's targets. scikit-learn's check would take as long as a small fit."""
    is_plain = type(y) is np.ndarray and y.dtype.kind in "biuf" and y.ndim in (1, 2)
    if is_plain and y.size and all_finite(y):
        return y.astype(np.float64, copy=False)
    return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")


def checked_weights(sample_weight: Any, count: int) -> Floats:
    """Return a weight for each row, with negative ones as zero."""
    if sample_weight is None:
        return np.ones(count)
    sample_weight = computed(sample_weight)
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    if not (weights > 0).any():
        raise ValueError("every sample weight is zero or negative: at least one must be positive")
    weights = np.maximum(weights, 0)
    with np.errstate(over="ignore"):
        if np.isinf(weights.sum()):
            raise ValueError("the sum of sample_weight overflows float64: scale the weights down")
    return weights


def weighed_classes(
    class_weight: Any, y: Any, weights: Floats
) -> tuple[NDArray[Any], NDArray[Any], Floats, Flags]:
    """Return the sorted labels, each row's place among them, their multipliers, and which stay."""
    if (labels := _plain_classes(y)) is not None:
        codes = labels.searchsorted(y)
    else:
        check_classification_targets(y)
        labels, codes = np.unique(y, return_inverse=True)
    totals: Any = np.bincount(codes, weights, len(labels))
    multipliers = _class_multipliers(class_weight, labels, totals)
    # A class without weight is a class without rows.
    kept = totals * multipliers > 0
    if np.count_nonzero(kept) < 2:
        why = "" if kept.all() else " with positive weight"
        raise ValueError(
            f"The number of classes has to be greater than one; got {kept.sum()} class{why}"
        )
    return labels, codes, multipliers, kept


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
