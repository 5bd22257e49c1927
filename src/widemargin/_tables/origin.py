"""What a model remembers of its training file, to read other files the same way."""

from dataclasses import dataclass
from typing import Self

from widemargin._model.state import State
from widemargin._tables.read.column import Column


@dataclass(frozen=True)
class Origin:
    target: str | None = None  # the name of the target column
    class_names: list[str] | None = None  # `classes_`, spelled as in the file
    first_index: int | None = None  # the LIBSVM index of the first column: 0 or 1
    names: list[str] | None = None  # of all the file's columns, in order
    had_header: bool = True
    separator: str | None = None
    target_notation: str | None = None  # the decimal mark of a numeric target
    target_unit: str = ""
    target_na: list[str] | None = None  # its codes for a missing value
    reach: float | None = None  # the largest magnitude in the scaled rows of a LIBSVM file

    @property
    def target_column(self) -> Column:
        """How to read a numeric target."""
        name, notation = self.target or "", self.target_notation
        return Column(name, "number", notation=notation, unit=self.target_unit, na=self.target_na)

    def export(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State, n_classes: int) -> Self:
        origin = cls(**state)
        names = origin.class_names
        if not (
            isinstance(origin.target, str | None)
            and origin.first_index in (None, 0, 1)
            and (names is None or [type(name) for name in names] == [str] * n_classes)
            and all(
                type(name) is str for name in (*(origin.names or ()), *(origin.target_na or ()))
            )
            and isinstance(origin.target_unit, str)
            and isinstance(origin.separator, str | None)
            and origin.target_notation in (None, ".", ",")
            and isinstance(origin.reach, float | None)
        ):
            raise ValueError("the description of the training file is inconsistent")
        return origin
