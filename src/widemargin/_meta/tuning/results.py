"""The scores that a search has found, which is best, and their form as `cv_results_`."""

import math
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from scipy.stats import rankdata

from widemargin._meta.tuning.settings import Setting
from widemargin._model.state import State, array_in, require
from widemargin._support.arrays import Floats
from widemargin._support.progress import Progress, Watcher


@dataclass(frozen=True)
class Result:
    setting: Setting
    scores: Floats  # one for each fold
    is_optimal: bool  # whether every fold was solved to the tolerance
    # In regression, each fold's errors on its test rows.
    errors: Sequence[Floats] = field(default=(), kw_only=True, repr=False)

    @property
    def score(self) -> float:
        """The mean, with NaN as the worst."""
        mean = float(self.scores.mean())
        return -np.inf if np.isnan(mean) else mean


Outcome = TypeVar("Outcome", bound=Result)


def beats(result: Result, other: Result) -> bool:
    """Whether it scores higher, or the same with a simpler model."""
    if math.isclose(result.score, other.score, rel_tol=1e-10):
        return result.setting.complexity < other.setting.complexity
    return result.score > other.score


def best_of(results: Iterable[Outcome]) -> Outcome:
    return reduce(lambda best, each: each if beats(each, best) else best, results)


class Scoreboard:
    """Gathers each setting's scores, which may come a few folds at a time and from any thread."""

    def __init__(self, folds: int, watcher: Watcher | None) -> None:
        self.results: dict[Setting, Result] = {}  # those that have all their folds
        self.expected = 1  # how many there will be, roughly
        self.errors: dict[Setting, dict[int, Floats]] = {}  # by fold
        self._folds, self._watcher = folds, watcher
        self._parts: dict[Setting, dict[int, tuple[float, bool]]] = {}
        self._lock = threading.Lock()
        self._steps, self._fraction = 0, 0.0

    def add(self, part: Result, folds: list[int], steps: int) -> None:
        with self._lock:
            self._steps += steps
            self.errors.setdefault(part.setting, {}).update(zip(folds, part.errors, strict=False))
            known = self._parts.setdefault(part.setting, {})
            for fold, score in zip(folds, part.scores, strict=True):
                known[fold] = (score, part.is_optimal)
            if len(known) < self._folds:
                return
            scores, optimal = zip(*(known[fold] for fold in sorted(known)), strict=True)
            self.results[part.setting] = Result(part.setting, np.array(scores), all(optimal))
            self._report()

    def _report(self) -> None:
        if self._watcher:
            done, best = len(self.results), best_of(self.results.values()).score
            total = max(self.expected, done + 1)
            self._fraction = max(self._fraction, done / total)
            self._watcher(Progress(self._fraction, done, total, self._steps, np.nan, best))


def tabulate(results: list[Result], names_kernel: bool) -> State:
    """Return the record as plain data."""
    cells = [result.setting.parameters for result in results]
    for cell in cells:
        # A kernel that is a value carries its gamma, so without it the cell would not be whole.
        if not names_kernel and (isinstance(cell["kernel"], str) or "gamma" not in cell):
            del cell["kernel"]
    return {"params": cells, "scores": np.array([result.scores for result in results])}


def as_cv_results(record: State) -> dict[str, Any]:
    cells = record["params"]
    require(isinstance(cells, list) and all(isinstance(cell, dict) for cell in cells), "params")
    require(all(cell.keys() <= {"C", "epsilon", "gamma", "kernel"} for cell in cells), "params")
    scores = array_in(record, "scores", np.float64, (len(cells), np.shape(record["scores"])[1]))
    require(scores.size > 0, "scores")
    results: dict[str, Any] = {}
    for name in sorted({name for cell in cells for name in cell}):
        is_number = all(isinstance(cell.get(name, 0.0), float) for cell in cells)
        column = np.ma.MaskedArray(np.zeros(len(cells), float if is_number else object), mask=True)
        for place, cell in enumerate(cells):
            if name in cell:
                column[place] = cell[name]
        results[f"param_{name}"] = column
    results["params"] = cells
    results.update({f"split{fold}_test_score": line for fold, line in enumerate(scores.T)})
    with np.errstate(invalid="ignore"):
        means = results["mean_test_score"] = scores.mean(axis=1)
        results["std_test_score"] = scores.std(axis=1)
    ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
    return {**results, "rank_test_score": ranks.astype(np.int32)}
