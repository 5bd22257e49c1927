"""A data file's rows as the programs use them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from widemargin._cli.programs.settings import PRECOMPUTED, Settings
from widemargin._cli.programs.shell import warn
from widemargin._data.libsvm_records import (
    LEAST_INT,
    MOST_INT,
    Records,
    kernel_columns,
    training_serials,
)
from widemargin._support.arrays import Floats, Integers


@dataclass(frozen=True)
class Examples:
    rows: Any  # CSR; for a precomputed kernel, its matrix
    targets: Floats
    first_index: int  # of column 0
    serials: Integers | None  # of the kernel matrix's columns

    @classmethod
    def of(cls, found: Records, settings: Settings) -> Self:
        if not len(found):
            raise ValueError("the file has no rows")
        if found.highest_index >= MOST_INT - 1:
            line = found.line_of(found.indices.argmax())
            raise ValueError(f"line {line}: the limit for an index is {MOST_INT - 2:,}")
        targets = found.labels()
        if settings.has_classes:
            _check_labels(found, targets)
        if settings.kernel != PRECOMPUTED:
            first = 0 if found.uses_index_zero else 1
            return cls(found.matrix(first), targets, first, None)
        serials = training_serials(found)
        return cls(kernel_columns(found, serials), targets, 1, serials)

    def classes(self) -> tuple[Integers, Integers]:
        """Return the labels in LIBSVM's order, and each row's place among them."""
        labels, firsts, codes = np.unique(
            self.targets.astype(np.int64), return_index=True, return_inverse=True
        )
        order = np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(firsts)
        return labels[order], np.argsort(order)[codes]

    def split(self, kept: Integers, held: Integers) -> tuple[Self, Any]:
        """Return some of the examples, and other rows as a model of those takes them."""
        part = replace(self, targets=self.targets[kept])
        if self.serials is None:
            return replace(part, rows=self.rows[kept]), self.rows[held]
        part = replace(part, rows=self.rows[np.ix_(kept, kept)], serials=self.serials[kept])
        return part, self.rows[np.ix_(held, kept)]


def _check_labels(found: Records, labels: Floats) -> None:
    if (is_huge := (labels < LEAST_INT) | (labels > MOST_INT)).any():
        line = found.lines[is_huge.argmax()]
        raise ValueError(f"line {line}: a class label must be an integer of 32 bits")
    if (is_fraction := labels % 1 != 0).any():
        warn(
            f"line {found.lines[is_fraction.argmax()]} has the label "
            f"{labels[is_fraction.argmax()]:g}, and class labels are cut to integers. For "
            "regression, use -s 3"
        )
