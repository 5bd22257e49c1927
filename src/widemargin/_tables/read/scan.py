"""A column's cells read both ways, where there are two: 1,234 and 01/02/2024."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

NOTATIONS = {"number": (".", ","), "date": ("dmy", "mdy")}
_AMBIGUOUS_A_PROOF = 20


@dataclass(frozen=True)
class Scan:
    cells: pd.Series
    kind: str  # "number" or "date"
    # The values under each of the kind's notations. NaN where a cell cannot be read that way.
    readings: tuple[np.ndarray, np.ndarray]
    missing: np.ndarray
    units: np.ndarray | None = None  # such as "mm", "$" or "%"; "" for a bare number

    @property
    def readable(self) -> np.ndarray:
        return np.isfinite(self.readings[0]) | np.isfinite(self.readings[1])

    @property
    def ambiguous(self) -> np.ndarray:
        first, second = self.readings
        return np.isfinite(first) & np.isfinite(second) & (first != second)

    @property
    def evidence(self) -> str | None:
        """The notation under which more of the cells can be read, if there is one."""
        first, second = (np.count_nonzero(np.isfinite(values)) for values in self.readings)
        return None if first == second else NOTATIONS[self.kind][int(second > first)]

    @property
    def is_evidence_thin(self) -> bool:
        """Whether a slip or two would settle what many cells mean."""
        first, second = (np.count_nonzero(np.isfinite(values)) for values in self.readings)
        return bool(_AMBIGUOUS_A_PROOF * abs(first - second) < self.ambiguous.sum())

    def values(self, notation: str | None) -> np.ndarray:
        return self.readings[int(notation == NOTATIONS[self.kind][1])]
