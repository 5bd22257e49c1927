"""The rows to learn from, in a form that folds can be cut from."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from widemargin._cli.training_data import TrainingData
from widemargin._support.arrays import Integers
from widemargin._tables.model import TableModel

_MOST_UNREPEATED_CLASSES = 100


@dataclass(frozen=True)
class Examples(TrainingData):
    # The values of `y` for `class_names`. A fold keeps them all, even those that it lacks.
    labels: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, data: TrainingData, *, task_given: bool) -> Self:
        examples = cls(**vars(data))
        if data.weights is not None:
            if not data.weights.any():
                raise ValueError("every weight is zero")
            examples = examples.take(np.flatnonzero(data.weights))
        if data.class_names is None:
            return examples
        # A class whose rows all weigh nothing is no class.
        labels, written = np.unique(examples.targets), np.unique(np.asarray(data.y))
        names = [data.class_names[place] for place in np.searchsorted(written, labels)]
        examples = replace(examples, labels=labels, origin=replace(data.origin, class_names=names))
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
            return None if values is None else getattr(values, "iloc", values)[rows]

        by_row = (
            "features",
            "lines",
            "y",
            "target",
            "weights",
            "groups",
            "times",
            "kernel_columns",
        )
        return replace(self, **{name: part(getattr(self, name)) for name in by_row})

    def encoded_rows(self, *, scale: bool) -> Any:
        """Return the rows that an estimator would be given."""
        return self.table_model(None, scale=scale)._encode(self.features, self.weights)[2]

    def fit(self, model: TableModel, **parameters: Any) -> None:
        if (own := self.kernel_columns) is None:
            model.fit(self.features, self.y, self.weights, **parameters)
            return
        model.fit(self.features.take(own, axis=1), self.y, self.weights, **parameters)
        # The model takes rows as wide as the file's, and picks its training rows' columns.
        model._scaling = replace(model._scaling, width=self.features.shape[1], kept=own)

    def wrong_task(self, flag: str) -> ValueError:
        tasks = ("regression", "classes")
        wanted, found = tasks[::-1] if self.class_names is None else tasks
        return ValueError(
            f"{flag} is for {wanted}, and {self._target_in_words()} is taken as {found}. "
            f"Leave it out, or pass --task {wanted}."
        )

    def _target_in_words(self) -> str:
        return "the target" if self.is_libsvm else f"the target column {self.origin.target!r}"
