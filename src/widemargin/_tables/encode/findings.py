"""What is odd about rows to be predicted, added up over any number of chunks."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from widemargin._tables.read.cells import counted, listed, row_name, warn

_MOST_EXAMPLES = 3
_MOST_COLUMNS = 10


@dataclass
class _Finding:
    first_row: str
    count: int = 0
    examples: dict[str, None] = field(default_factory=dict)


class Findings:
    def __init__(self) -> None:
        self._found: dict[str, dict[tuple[str | None, str], _Finding]] = {}

    def add(
        self,
        topic: str,
        column: str | None,
        what: str,
        rows: pd.Index,
        marked: np.ndarray,
        examples: list[str] | None = None,
    ) -> None:
        """Note that the `marked` ones of `rows` have `what`."""
        if not marked.any():
            return
        new = _Finding(row_name(rows, marked.argmax()))
        finding = self._found.setdefault(topic, {}).setdefault((column, what), new)
        finding.count += int(marked.sum())
        for example in (examples or [])[:_MOST_EXAMPLES]:
            if len(finding.examples) < _MOST_EXAMPLES:
                finding.examples[example] = None

    def report(self) -> None:
        """Warn once for each column and topic."""
        for topic, findings in self._found.items():
            for (column, what), finding in list(findings.items())[:_MOST_COLUMNS]:
                where = "" if column is None else f"column {column!r}: "
                first = f"{'first at ' * (finding.count > 1)}{finding.first_row}"
                examples = f": {listed(finding.examples)}" * bool(finding.examples)
                warn(f"{where}{counted(finding.count, 'row')} ({first}{examples}) {what}")
            if others := [column for column, _ in list(findings)[_MOST_COLUMNS:]]:
                warn(f"{topic} also in the columns {listed(others)}")
