"""Trying one setting on every fold, and keeping the record of a search."""

import math
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from widemargin._arrays import Floats
from widemargin._estimators.fit import Fit
from widemargin._estimators.kernel_input import shape_of
from widemargin._estimators.machine import Machine
from widemargin._estimators.schedule import Support
from widemargin._estimators.train import batch_entries, gather_machine
from widemargin._kernels.base import BuiltIn
from widemargin._linear.engine import FeatureSpaceEngine
from widemargin._progress import Progress, Watcher
from widemargin._solver.certificate import MAX_TIME, OPTIMAL, tabulate
from widemargin._solver.deadline import NEVER, Deadline
from widemargin._solver.engines.cpu import CpuEngine
from widemargin._solver.folds import Outputs
from widemargin._solver.optimality import Balance
from widemargin._tuning.folds import Fold, Piece, bundled
from widemargin._tuning.path import Path, Solved
from widemargin._tuning.scoring import Scoring
from widemargin._tuning.settings import Setting
from widemargin._workers import Checkpoint


class OutOfTime(Exception):
    """The search's deadline has passed, and it has at least one result."""


@dataclass(frozen=True)
class Result:
    setting: Setting
    scores: Floats  # one for each fold
    is_optimal: bool  # whether every fold was solved to the tolerance

    @property
    def score(self) -> float:
        """The mean, with NaN as the worst."""
        mean = float(self.scores.mean())
        return -np.inf if np.isnan(mean) else mean


@dataclass(frozen=True)
class Trial(Result):
    """A result with its solutions, from which another trial can start."""

    engine: CpuEngine = field(repr=False)
    solved: list[Solved] = field(repr=False)

    @property
    def is_bounded(self) -> bool:
        return any(each.is_bounded for each in self.solved)


Outcome = TypeVar("Outcome", bound=Result)


def beats(result: Result, other: Result) -> bool:
    """Whether it scores higher, or the same with a simpler model."""
    if math.isclose(result.score, other.score, rel_tol=1e-10):
        return result.setting.complexity < other.setting.complexity
    return result.score > other.score


def best_of(results: Iterable[Outcome]) -> Outcome:
    return reduce(lambda best, each: each if beats(each, best) else best, results)


class Trials:
    """Several threads may run trials at once, each from its own earlier ones."""

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        folds: list[Fold],
        scoring: Scoring,
        deadline: Deadline,
        watcher: Watcher | None,
    ) -> None:
        """`model` is an SVC or SVR with all the parameters that are not searched."""
        self.results: list[Result] = []
        self.expected = 1  # how many trials there will be, roughly
        self._model, self._X, self._y = model, X, y
        self._folds, self._scoring = folds, scoring
        self._deadline, self._watcher = deadline, watcher
        self._cache_bytes = int(min(model.cache_size, 2**30) * 2**20)
        self._bundles = bundled(folds, batch_entries(self._cache_bytes))
        self._rows = np.unique(np.concatenate([each.samples.rows for each in self._bundles]))
        self._lock = threading.Lock()
        self._steps, self._fraction = 0, 0.0

    def run(
        self,
        settings: list[Setting],
        start: Trial | None,
        *,
        threads: int,
        slack: float = 1,
        checkpoint: Checkpoint = lambda: None,
    ) -> Iterator[Trial]:
        """Score settings that differ only in C, with folds solved to `slack` times `tol`."""
        model, kernel = self._model, settings[0].kernel
        stops = [setting.formulation for setting in settings]
        same_kernel = start is not None and start.setting.kernel is kernel
        engine = start.engine if start and same_kernel else self._engine(kernel, threads)
        walks = []
        for number, bundle in enumerate(self._bundles):
            tol = slack * stops[0].tolerance(bundle.samples, float(model.tol))
            path = Path(engine, bundle.samples, tol, model.max_iter, model.shrinking, checkpoint)
            earlier = start.solved[number] if start else None
            walks.append(path.walk(stops, earlier, same_kernel, self._deadline))
        for setting in settings:
            solved = []
            for walk in walks:
                # With no result yet, a trial that is cut short must still do for one.
                if self.results and self._deadline.has_passed():
                    raise OutOfTime
                solved.append(next(walk))
                if self.results and (solved[-1].status == MAX_TIME).any():
                    raise OutOfTime
            scores = self._score(setting, engine, solved, threads)
            is_optimal = all((each.status == OPTIMAL).all() for each in solved)
            self._record(Result(setting, scores, is_optimal), solved)
            yield Trial(setting, scores, is_optimal, engine, solved)

    def _engine(self, kernel: BuiltIn, threads: int) -> CpuEngine:
        return FeatureSpaceEngine(
            self._X,
            self._rows,
            kernel,
            deadline=self._deadline if self.results else NEVER,
            sums_to_zero=True,
            tol=float(self._model.tol),
            threads=threads,
            cache_bytes=self._cache_bytes * 3 // 4,
        )

    def _score(
        self, setting: Setting, engine: CpuEngine, solved: list[Solved], threads: int
    ) -> Floats:
        scores, formulation = np.empty(len(self._folds)), setting.formulation
        parts: dict[int, list[tuple[Piece, Solved]]] = {}
        for bundle, found in zip(self._bundles, solved, strict=True):
            values = None
            for piece in bundle.pieces:
                fold = self._folds[piece.fold]
                if not self._scoring.reads_values(fold):
                    parts.setdefault(piece.fold, []).append((piece, found))
                    continue
                if values is None:
                    values = Outputs.at(formulation, found.problems, found.point, found.levels)
                scores[piece.fold] = self._scoring.of_values(fold, values.values[piece.held_out])
        for number, own in parts.items():
            fold = self._folds[number]
            supports, intercepts = zip(*(_read(engine, *part) for part in own), strict=True)
            machine = gather_machine(
                self._X, fold.training, setting.kernel, formulation, supports, np.hstack(intercepts)
            )
            if self._scoring.reads_votes:
                scores[number] = self._scoring.of_votes(fold, machine, threads)
            else:
                model = self._fitted(fold, setting, machine, own, threads)
                scores[number] = self._scoring.of_model(fold, model)
        return scores

    def _fitted(
        self,
        fold: Fold,
        setting: Setting,
        machine: Machine,
        parts: list[tuple[Piece, Solved]],
        threads: int,
    ) -> Any:
        """Return the fold's solution as an estimator."""
        model, shape = type(fold.model)(), shape_of(self._X)
        vars(model).update(vars(fold.model), **setting.parameters, n_jobs=threads)
        steps = np.concatenate([found.steps[piece.problems] for piece, found in parts])
        table = np.vstack([_table(found)[piece.problems] for piece, found in parts])
        model._adopt(Fit(machine, setting.formulation, float(model.tol), shape, steps, table))
        model._restore_features({"feature_names": None}, shape)
        if self._scoring.needs_probabilities:
            model.set_params(warm_start=True).fit(self._X, self._y, fold.weights)
        return model

    def _record(self, result: Result, solved: list[Solved]) -> None:
        with self._lock:
            # A search may come by a setting twice.
            self.results = [each for each in self.results if each.setting != result.setting]
            self.results.append(result)
            self._steps += sum(int(each.steps.sum()) for each in solved)
            done = len(self.results)
            self._fraction = max(self._fraction, done / max(self.expected, done + 1))
            if self._watcher:
                total, best = max(self.expected, done + 1), best_of(self.results).score
                self._watcher(Progress(self._fraction, done, total, self._steps, np.nan, best))


def _read(engine: CpuEngine, piece: Piece, found: Solved) -> tuple[Support, Floats]:
    """Return a piece's coefficients and intercepts."""
    samples, copies = piece.batch.samples, found.formulation.variables_per_row
    beta = found.point.beta[copies * piece.entries.start : copies * piece.entries.stop]
    coefficients = beta if copies == 1 else beta.reshape(-1, copies).sum(axis=1)
    used = np.flatnonzero(coefficients)
    offsets = coefficients[used] * engine.intercept_offsets(samples.rows[used])
    shifts = np.bincount(samples.owners[used], offsets, len(samples))
    support = Support(used, piece.batch.slots[used], samples.rows[used], coefficients[used])
    return support, found.levels[0, piece.problems] - shifts


def _table(found: Solved) -> Floats:
    violation = Balance.at(found.problems, found.point).violation(found.levels)
    return tabulate(found.problems, found.point, found.levels, violation, found.status)
