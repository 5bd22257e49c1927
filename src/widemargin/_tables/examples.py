"""The rows to learn from and how they were read, in a form that folds can be cut from."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from widemargin._support.arrays import Integers
from widemargin._tables.auto import AutoKernel
from widemargin._tables.base import TableEstimator
from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.model import TableModel
from widemargin._tables.origin import Origin
from widemargin._tables.read.column import Column
from widemargin._tables.read.options import TableOptions

_MOST_UNREPEATED_CLASSES = 100


@dataclass(frozen=True)
class Examples:
    """Rows whose columns have their kinds already, so that any subset of them has the same.

    `fit` a `table_model(...)` on them, or on those that `take` gives. Call `annotate` on the model
    that is to be saved.
    """

    features: Any  # a DataFrame, an array, CSR rows or a list
    lines: pd.Index  # where each row is in the file; named "line" or "row"
    y: np.ndarray | None  # labels or float64 quantities; None without a target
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
    as_flags: bool = True  # whether messages are for the command line
    # The values of `y` for `class_names`. A fold keeps them all, even those that it lacks.
    labels: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def class_names(self) -> list[str] | None:
        """As the file spells them, in the order of `np.unique(y)`. None without classes."""
        return self.origin.class_names

    @property
    def is_kernel(self) -> bool:
        return self.kernel_columns is not None

    def table_model(self, estimator: Any, *, scale: bool) -> TableModel:
        scale = scale and not self.is_kernel
        # The recipe knows which settings the user gave.
        return TableModel(estimator, scale=scale, adapt_defaults=False, **self._table_options())

    def auto_model(self, model: AutoKernel) -> AutoKernel:
        """Return one like it, but with the options that these rows need in place of its own."""
        usual = TableEstimator._default_parameters()
        return clone(model).set_params(**usual | self._table_options())

    def _table_options(self) -> dict[str, Any]:
        keep = [column.name for column in self.columns]
        text = [column.name for column in self.columns if column.kind == "words"]
        # The file's codes have been dealt with.
        return self.settings | {"text": text, "keep": keep, "na": []}

    def annotate(self, model: TableEstimator) -> TableEstimator:
        """Tell a fitted model how the file was read, so that it reads others alike."""
        model._origin, model.na = self.origin, self.settings.get("na")
        if isinstance(model, TableModel) and model._encoding is None and not self.is_kernel:
            values = model.transform(self.features).data
            model._origin = replace(self.origin, reach=float(abs(values).max(initial=0)))
        elif model._encoding is not None and not model._verbatim:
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

    def checked(self, *, task_given: bool) -> Self:
        """Return the rows that have a weight, if they can be trained on."""
        examples = self
        if self.weights is not None:
            if not self.weights.any():
                raise ValueError("every weight is zero")
            examples = examples.take(np.flatnonzero(self.weights))
        if self.class_names is None:
            return examples
        # A class whose rows all weigh nothing is no class.
        labels, written = np.unique(examples.targets), np.unique(np.asarray(self.y))
        names = [self.class_names[place] for place in np.searchsorted(written, labels)]
        examples = replace(examples, labels=labels, origin=replace(self.origin, class_names=names))
        target, rows = examples._target_in_words(), len(examples)
        if len(names) < 2:
            raise ValueError(
                f"{target} has only one class, {names[0]!r}; training needs two or more"
            )
        # Every pair of classes is a problem to solve: a column of IDs would take for ever.
        if not task_given and len(names) > max(_MOST_UNREPEATED_CLASSES, rows / 2):
            raise ValueError(
                f"{target} has {len(names):,} different values in {rows:,} rows. Choose another "
                "with --target, or confirm that these are classes with --task classes."
            )
        return examples

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def targets(self) -> np.ndarray:
        """`y`, for those who know that there is one."""
        assert self.y is not None
        return self.y

    @property
    def codes(self) -> Integers:
        """Each row's position in `class_names`."""
        return np.searchsorted(self.labels, self.targets)

    def take(self, rows: Integers) -> Self:
        def part(values: Any) -> Any:
            if isinstance(values, list):
                return [values[row] for row in rows]
            return None if values is None else getattr(values, "iloc", values)[rows]

        by_row = ("features", "lines", "y", "weights", "groups", "times", "kernel_columns")
        return replace(self, **{name: part(getattr(self, name)) for name in by_row})

    def encoded_rows(self, *, scale: bool) -> Any:
        """Return the rows that an estimator would be given."""
        return self.table_model(None, scale=scale)._encode(self.features, self.weights)[2]

    def fit(self, model: Any, **parameters: Any) -> None:
        """With a precomputed kernel, the model must be a `TableModel`."""
        if (own := self.kernel_columns) is None:
            model.fit(self.features, self.y, **parameters)
            return
        model.fit(self.features.take(own, axis=1), self.y, **parameters)
        # The model takes rows as wide as the file's, and picks its training rows' columns.
        model._scaling = replace(model._scaling, width=self.features.shape[1], kept=own)

    def spell(self, name: str, value: Any = None) -> str:
        """Return an option as its user would write it."""
        return TableOptions(as_flags=self.as_flags).spell(name, value)

    def wrong_task(self, flag: str) -> ValueError:
        tasks = ("regression", "classes")
        wanted, found = tasks[::-1] if self.class_names is None else tasks
        if not self.as_flags:
            return ValueError(f"{flag} is for {wanted}, and the estimator is for {found}")
        return ValueError(
            f"{flag} is for {wanted}, and {self._target_in_words()} is taken as {found}. "
            f"Leave it out, or pass --task {wanted}."
        )

    def _target_in_words(self) -> str:
        name = self.origin.target
        return "the target" if name is None else f"the target column {name!r}"
