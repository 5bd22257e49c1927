"""The rows that a command trains on, and how their file was read."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.model import TableModel
from widemargin._tables.origin import Origin
from widemargin._tables.read.column import Column


@dataclass(frozen=True)
class TrainingData:
    """Rows whose columns have their kinds already, so that any subset of them has the same.

    Fit `table_model(...)` on `features` and `y`, or on some of their rows. Call `annotate` on the
    model that is to be saved.
    """

    features: Any  # a DataFrame, CSR rows from a LIBSVM file, or a precomputed kernel's array
    lines: pd.Index  # where each row is in the file; named "line" or "row"
    y: np.ndarray | None  # labels or float64 quantities; None without a target
    target: pd.Series | None  # as written, each class in one spelling
    origin: Origin
    format: str  # such as "CSV", "xlsx", "Parquet" or "LIBSVM"
    notes: list[str] = field(default_factory=list)  # what was inferred of the file's layout
    columns: list[Column] = field(default_factory=list)  # how the features were read
    dropped: dict[str, str] = field(default_factory=dict)
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # each row's group, as written
    settings: dict[str, Any] = field(default_factory=dict)  # of the `TableModel`
    time_column: str | None = None  # by which the rows are in order of time, rising or falling
    times: np.ndarray | None = None  # its values, as float64 without gaps
    kernel_columns: np.ndarray | None = None  # each row's own column in a precomputed kernel

    @property
    def class_names(self) -> list[str] | None:
        """As the file spells them, in the order of `np.unique(y)`. None without classes."""
        return self.origin.class_names

    @property
    def is_libsvm(self) -> bool:
        return self.format == "LIBSVM"

    @property
    def is_kernel(self) -> bool:
        return self.kernel_columns is not None

    def table_model(self, estimator: Any, *, scale: bool) -> TableModel:
        scale = scale and not self.is_kernel
        keep = [column.name for column in self.columns]
        text = [column.name for column in self.columns if column.kind == "words"]
        # The recipe knows which settings the user gave, and the file's codes have been dealt with.
        settings: dict[str, Any] = self.settings | {"adapt_defaults": False, "na": []}
        return TableModel(estimator, scale=scale, text=text, keep=keep, **settings)

    def annotate(self, model: TableModel) -> TableModel:
        """Tell a fitted model how the file was read, so that it reads others alike."""
        model._origin, model.na = self.origin, self.settings.get("na")
        if self.is_kernel:
            return model
        if model._encoding is None:
            values = model.transform(self.features).data
            model._origin = replace(self.origin, reach=float(abs(values).max(initial=0)))
        elif not model._verbatim:
            model._encoding = self.as_read(model._encoding)
        return model

    def as_read(self, encoding: Encoding) -> Encoding:
        """Add what only the reading of the file has seen to an encoding of these features."""
        columns = [
            replace(
                learned,
                reason=read.reason,
                notation=read.notation,
                unit=read.unit,
                na=read.na,
                first_year=read.first_year,
                n_stray=read.n_stray,
            )
            for learned, read in zip(encoding.columns, self.columns, strict=True)
        ]
        return replace(encoding, columns=columns, dropped=self.dropped)
