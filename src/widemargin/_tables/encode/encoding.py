"""Named columns as numbers: gaps filled, categories as indicators, and free text as tf-idf."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin._model.state import State
from widemargin._support.forks import cached_property
from widemargin._tables.encode.levels import ABSENT, UNSEEN, LevelCodes, learn_levels
from widemargin._tables.encode.survey import Survey
from widemargin._tables.encode.words import WordWeights, learn_words
from widemargin._tables.read.cell_reader import scan_as
from widemargin._tables.read.cells import (
    counted,
    distinct,
    is_missing,
    listed,
    quoted,
    row_name,
    warn,
)
from widemargin._tables.read.column import Column, resolve
from widemargin._tables.read.date_cells import SECONDS_A_DAY, as_moments
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.typed import Schema, Typed

_MOST_EXAMPLES, _MOST_COLUMNS = 3, 10  # in warnings
# With more levels than this the rows are sparse, so a column of IDs costs one entry a row.
_MOST_DENSE_LEVELS = 256


@dataclass
class _Finding:
    first_row: str
    count: int = 0
    examples: Sequence[str] = ()


class Findings:
    """What is odd about rows to be predicted, added up over any number of chunks."""

    def __init__(self) -> None:
        self._found: dict[str, dict[tuple[str | None, str], _Finding]] = {}

    def add(
        self,
        topic: str,
        column: str | None,
        what: str,
        rows: pd.Index,
        marked: np.ndarray,
        examples: Sequence[str] = (),
    ) -> None:
        """Note that the `marked` ones of `rows` have `what`."""
        if not marked.any():
            return
        new = _Finding(row_name(rows, marked.argmax()))
        finding = self._found.setdefault(topic, {}).setdefault((column, what), new)
        finding.count += int(marked.sum())
        finding.examples = [*dict.fromkeys([*finding.examples, *examples])][:_MOST_EXAMPLES]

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


@dataclass(frozen=True)
class Encoding:
    """The estimator's inputs are the numeric columns, then a block for each other column."""

    columns: list[Column]  # those in use
    dropped: dict[str, str] = field(default_factory=dict)  # the reason for each
    given: list[str] | None = None  # all the columns that `fit` got, if it dropped some

    @classmethod
    def learn(
        cls, survey: Survey, given: list[str], weights: np.ndarray, options: TableOptions
    ) -> Self:
        asked = options.fill or {}
        names = [column.name for column in survey.columns]
        fills = dict(zip(resolve(map(str, asked), names), asked.values(), strict=True))
        options = replace(options, match_case=resolve(options.match_case, given))
        columns, summaries = [], _summaries(survey.typed.numbers, weights)
        for column in survey.columns:
            cells, fill = survey.typed.others.get(column.name), fills.get(column.name)
            if column.is_numeric:
                n_missing, median, low, high = next(summaries)
                column = column.but(
                    n_missing=n_missing, fill=median, fill_rule="median", low=low, high=high
                )
            elif column.kind == "words":
                column = learn_words(column, cells, weights, fill)
            else:
                column = learn_levels(column, cells, weights, options, fill)
            if fill is not None:
                value = _given_number(column, fill) if column.is_numeric else column.fill
                column = replace(column, fill=value, fill_rule="given")
            elif options.missing == "error":
                column = replace(column, fill=None, fill_rule="")
            columns.append(column)
        if not any(column.is_numeric or column.width for column in columns):
            raise ValueError(
                f"column {names[0]!r} has no word that is on two rows, so there is nothing to "
                "learn from. A word has two letters or more."
            )
        return cls(columns, survey.dropped, given if survey.dropped else None)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def numeric_names(self) -> list[str]:
        return [column.name for column in self.columns if column.is_numeric]

    @property
    def levels(self) -> dict[str, list[str]]:
        """The levels of each text column."""
        return {column.name: column.levels for column in self.columns if column.levels is not None}

    @property
    def features(self) -> list[tuple[str, str]]:
        """For each of the estimator's inputs, the column that it comes from and its own name."""
        found = [(name, name) for name in self.numeric_names]
        for one in self.columns:
            parts = [level or "missing" for level in one.levels or ()]
            parts += ["infrequent"] * bool(one.pooled) + one.vocabulary
            found += [(one.name, f"{one.name}_{part}") for part in parts]
            found += [(one.name, one.name)] * (one.kind == "text")
        return found

    @cached_property
    def n_levels(self) -> int:
        return sum(column.width for column in self.schema.others)

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.columns)

    @cached_property
    def _levels(self) -> dict[str, LevelCodes]:
        return {one.name: LevelCodes(one) for one in self.schema.others if one.kind == "category"}

    @cached_property
    def _words(self) -> dict[str, WordWeights]:
        return {one.name: WordWeights(one) for one in self.schema.others if one.kind == "words"}

    def read(
        self, table: Typed, findings: Findings, *, keeps_gaps: bool = False
    ) -> tuple[np.ndarray, list[Any]]:
        """Return the numeric columns, and a block for each of the others."""
        (rows, numbers, cells), schema = table, self.schema
        codes = {name: levels.of(cells[name]) for name, levels in self._levels.items()}
        categories = [column for column in schema.others if column.name in codes]
        texts = [column for column in schema.others if column.name not in codes]

        # The ends of a column with gaps are NaN.
        low, high = numbers.min(axis=0, initial=np.inf), numbers.max(axis=0, initial=-np.inf)
        (unusual,) = (~((low >= schema.usual[0]) & (high <= schema.usual[1]))).nonzero()
        empty = np.isnan(numbers[:, unusual]).all(axis=1) & (len(unusual) == len(low))
        if empty.any():
            for column in categories:
                is_blank_level = column.fill == "" and len(self.columns) > 1  # it sorts first
                empty &= codes[column.name] == (0 if is_blank_level else ABSENT)
            for column in texts:
                empty &= is_missing(cells[column.name])
            what = "with every feature empty, predicted from imputed values alone"
            findings.add("empty rows", None, what, rows, empty)

        if len(unusual):
            far, missing = schema.is_far(numbers), np.isnan(numbers)
            for at in unusual.tolist():
                _note_far_values(schema.numeric[at], rows, numbers[:, at], far[:, at], findings)
                _note_missing(schema.numeric[at], rows, missing[:, at], empty, findings)
            numbers = numbers if keeps_gaps else np.where(missing, schema.fill, numbers)

        blocks, is_dense = {}, self.n_levels <= _MOST_DENSE_LEVELS
        for column in categories:
            if (own := codes[column.name]).min(initial=0) < 0:
                _note_unseen(column, rows, cells[column.name], own == UNSEEN, findings)
                _note_missing(column, rows, missing := own == ABSENT, empty, findings)
                own[own == UNSEEN] = column.width - 1 if column.pooled else UNSEEN
                if missing.any():
                    own[missing] = (column.levels or []).index(str(column.fill))
            blocks[column.name] = _indicators(own, column.width, is_dense)
        for column in texts:
            if column.fill is None:
                _note_missing(column, rows, is_missing(cells[column.name]), empty, findings)
            # A text's few telling words would drown among many columns of variance 1.
            length = math.sqrt(max(len(self.columns) - len(texts), 1))
            block = length * self._words[column.name].of(cells[column.name])
            blocks[column.name] = block.toarray() if is_dense else block
        return numbers, [blocks[column.name] for column in schema.others]

    def joined(self, numbers: np.ndarray, blocks: list[Any]) -> Any:
        if self.n_levels > _MOST_DENSE_LEVELS:
            return sparse.hstack([sparse.csr_array(numbers), *blocks], format="csr")
        return np.hstack([numbers, *blocks]) if blocks else numbers

    def export(self) -> State:
        columns = [dict(vars(column)) for column in self.columns]
        return {"columns": columns, "dropped": self.dropped, "given": self.given}

    @classmethod
    def restore(cls, state: State) -> Self:
        columns = [Column.restore(column) for column in state["columns"]]
        encoding = cls(columns, dict(state["dropped"]), state["given"])
        words = [*encoding.dropped, *encoding.dropped.values(), *(encoding.given or ())]
        if len(set(encoding.names)) < len(columns) or not all(type(one) is str for one in words):
            raise ValueError("the names of the columns or of their levels are inconsistent")
        return encoding


def shown(column: Column, value: Any) -> str:
    """Return a column's `fill`, `low` or `high` for people to read."""
    if column.kind == "date":
        moment = as_moments(np.array(value * SECONDS_A_DAY)).astype("datetime64[s]")
        return str(moment).removesuffix("T00:00:00").replace("T", " ")
    return f"{value:.7g}" if column.is_numeric else quoted(column.spelling_of(value))


def _summaries(
    numbers: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[int, float, float, float]]:
    """For each column, yield its missing cells, and the weighted median and ends of the others."""
    n_missing = np.isnan(numbers).sum(axis=0)
    if not weights.all():
        numbers, weights = numbers[weights > 0], weights[weights > 0]
    values = np.ascontiguousarray(numbers.T)
    ordered, each = np.sort(values), np.arange(len(values))
    last = np.count_nonzero(~np.isnan(values), axis=1) - 1
    below, above = last // 2, (last + 1) // 2
    if (weights != 1).any():
        running = np.cumsum(weights[np.argsort(values)], axis=1)
        half = running[each, last, np.newaxis] / 2
        below, above = (running < half).sum(axis=1), np.minimum((running <= half).sum(axis=1), last)
    found = [
        ordered[each, below] / 2 + ordered[each, above] / 2,
        ordered[:, 0],
        ordered[each, last],
    ]
    return zip(n_missing.tolist(), *np.where(last < 0, 0.0, found).tolist(), strict=True)


def _given_number(column: Column, fill: Any) -> float:
    scan = scan_as(column, pd.Series([fill]))
    (value,) = scan.values(scan.evidence)
    if not np.isfinite(value):
        raise ValueError(f"column {column.name!r} holds {column.kind}s, so {fill!r} cannot fill it")
    return float(value / SECONDS_A_DAY if column.kind == "date" else value)


def _note_far_values(
    column: Column, rows: pd.Index, values: np.ndarray, far: np.ndarray, findings: Findings
) -> None:
    if far.any():
        low, high = shown(column, column.low), shown(column, column.high)
        what = f"far outside the training range, {low} to {high}"
        examples = [shown(column, value) for value in values[far][:3]]
        topic = "values far outside the training range"
        findings.add(topic, column.name, what, rows, far, examples)


def _note_missing(
    column: Column, rows: pd.Index, missing: np.ndarray, empty: np.ndarray, findings: Findings
) -> None:
    if column.fill is None and missing.any():
        raise ValueError(
            f"{row_name(rows, missing.argmax())}, column {column.name!r}: the value is missing, "
            "and this model has none to put in its place. Fill in or remove such rows."
        )
    # Gaps like those of training are no news.
    if not column.n_missing and missing.any():
        what = f"with a missing value, imputed as {shown(column, column.fill)}"
        findings.add("missing values", column.name, what, rows, missing & ~empty)


def _note_unseen(
    column: Column, rows: pd.Index, cells: Any, unseen: np.ndarray, findings: Findings
) -> None:
    if unseen.any():
        counts_as = "one of the rare ones" if column.pooled else "none of the known ones"
        what = f"with a value not seen in training, which counts as {counts_as}"
        examples = distinct(cells[unseen].take(range(min(unseen.sum(), 100))))[0]
        findings.add("unseen values", column.name, what, rows, unseen, examples)


def _indicators(codes: np.ndarray, width: int, is_dense: bool) -> Any:
    if is_dense:
        return codes[:, np.newaxis] == np.arange(width)
    seen = codes >= 0
    places = np.flatnonzero(seen).astype(np.int32), codes[seen]
    return sparse.csr_array((np.ones(seen.sum()), places), shape=(len(seen), width))
