"""Trying settings on the folds."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._data.batches import shape_of
from widemargin._engines import devices
from widemargin._engines.base import Engine
from widemargin._engines.optimality import Balance
from widemargin._kernels.base import DOUBTED
from widemargin._kernels.precomputed import Precomputed
from widemargin._meta.tuning.folds import Bundle, Fold, Piece, bundled
from widemargin._meta.tuning.path import Path, Solved
from widemargin._meta.tuning.results import Result, Scoreboard
from widemargin._meta.tuning.scoring import Scoring
from widemargin._meta.tuning.settings import Setting
from widemargin._model.expansion import KernelExpansion
from widemargin._model.fit import FittedModel
from widemargin._model.train import gather_expansion
from widemargin._solver.certificate import MAX_TIME, OPTIMAL, tabulate
from widemargin._solver.folds import Outputs
from widemargin._solver.formulations import CClassification
from widemargin._solver.schedule import Support
from widemargin._solver.settings import Settings
from widemargin._support.arrays import Floats, Integers
from widemargin._support.caching import cached_property
from widemargin._support.deadline import NEVER, Deadline
from widemargin._support.workers import Checkpoint

# Of the worst-case bound on a gain's rounding: what it hardly ever exceeds.
_LIKELY_SHARE = 1 / 64


class OutOfTime(Exception):
    """The search's deadline has passed, and it has at least one result."""


@dataclass(frozen=True)
class Trial(Result):
    """A result with its solutions, from which another trial can start."""

    engine: Engine | None = field(repr=False)  # None if it ran on a card or in another process
    solved: list[Solved] = field(repr=False)

    @property
    def is_bounded(self) -> bool:
        return any(each.is_bounded for each in self.solved)


@dataclass(frozen=True)
class Trials:
    """Several threads may run trials at once, each from its own earlier ones."""

    model: Any  # an SVC or SVR with all the parameters that are not searched
    X: Any
    y: Any
    folds: list[Fold]
    scoring: Scoring
    deadline: Deadline
    board: Scoreboard
    lane: slice = field(default_factory=lambda: slice(None))  # the folds that these trials cover

    def lanes(self, count: int) -> list["Trials"]:
        """Return trials that share out the folds."""
        count = min(count, len(self.folds))
        return [replace(self, lane=slice(first, None, count)) for first in range(count)]

    def _resources(self, threads: int = 1) -> Settings:
        return Settings(
            float(self.model.tol),
            cache_size=self.model.cache_size,
            threads=threads,
            device=self.model.device,
        )

    @cached_property
    def _most_entries(self) -> int:
        return self._resources().batch_entries()

    @cached_property
    def _bundles(self) -> list[Bundle]:
        return bundled(self.folds[self.lane], self._most_entries)

    @cached_property
    def _rows(self) -> Integers:
        return np.unique(np.concatenate([np.append(f.training.rows, f.test) for f in self.folds]))

    def run(
        self,
        settings: list[Setting],
        start: Trial | None,
        *,
        threads: int,
        least_tol: float = 0,
        checkpoint: Checkpoint = lambda: None,
    ) -> Iterator[Trial]:
        """Score settings that differ only in C, with folds solved to `tol` or `least_tol`."""
        model, kernel = self.model, settings[0].kernel
        stops = [setting.formulation for setting in settings]
        same_kernel = start is not None and start.setting.kernel is kernel
        engine = start.engine if start and same_kernel else None
        engine = engine or self._engine(settings[0], threads)
        walks, most_rows = [], max(fold.most_rows for fold in self.folds)

        def check() -> None:
            checkpoint()
            # With no result yet, a trial that is cut short must still do for one.
            if self.board.results and self.deadline.has_passed():
                raise OutOfTime

        for number, bundle in enumerate(self._bundles):
            tol = np.maximum(stops[0].tolerance(bundle.samples, float(model.tol)), least_tol)
            path = Path(
                engine, bundle.samples, most_rows, tol, model.max_iter, model.shrinking, check
            )
            if kernel._definiteness() == DOUBTED:
                walks.append(path.cold(stops, self.deadline))
                continue
            # A search that adapts may never ask for the later values of C, which cost the most.
            if model.device != devices.CPU and engine.likes_batches and not least_tol:
                walks.append(path.abreast(stops, self._most_entries, self.deadline))
                continue
            earlier = start.solved[number] if start else None
            walks.append(path.walk(stops, earlier, same_kernel, self.deadline))
        for setting in settings:
            solved = []
            for walk in walks:
                check()
                solved.append(next(walk))
                if self.board.results and (solved[-1].status == MAX_TIME).any():
                    raise OutOfTime
            scores = self._score(setting, engine, solved, threads)
            is_optimal = all((each.status == OPTIMAL).all() for each in solved)
            steps = sum(int(each.steps.sum()) for each in solved)
            numbers = list(range(len(self.folds)))[self.lane]
            self.board.add(Result(setting, scores, is_optimal), numbers, steps)
            # A card may have room for only one copy of the rows.
            kept = engine if model.device == devices.CPU else None
            yield Trial(setting, scores, is_optimal, kept, solved)

    def _engine(self, setting: Setting, threads: int) -> Engine:
        matrix = setting.family.matrix(setting.gamma)
        return self._resources(threads).engine(
            self.X if matrix is None else matrix,
            self._rows,
            setting.kernel if matrix is None else Precomputed(),
            deadline=self.deadline if self.board.results else NEVER,
            sums_to_zero=True,
            tol=float(self.model.tol),
        )

    def _score(
        self, setting: Setting, engine: Engine, solved: list[Solved], threads: int
    ) -> Floats:
        folds = self.folds[self.lane]
        scores, formulation = np.empty(len(folds)), setting.formulation
        parts: dict[int, list[tuple[Piece, Solved]]] = {}
        for bundle, found in zip(self._bundles, solved, strict=True):
            values = None
            for piece in bundle.pieces:
                fold = folds[piece.fold]
                if not self.scoring.reads_values(fold):
                    parts.setdefault(piece.fold, []).append((piece, found))
                    continue
                if values is None:
                    values = Outputs.at(formulation, found.problems, found.point, found.offsets)
                held = values.values[piece.held_out]
                if (rows := self._inexact(piece, found, held)).size:
                    expansion = self._expansion(fold, setting, engine, [(piece, found)])
                    exact = expansion.values(batches.select(self.X, fold.test[rows]), threads)
                    held[rows] = fold.training.first_class_sign * exact[0]
                scores[piece.fold] = self.scoring.of_values(fold, held)
        for number, own in parts.items():
            fold = folds[number]
            expansion = self._expansion(fold, setting, engine, own)
            if self.scoring.reads_votes:
                scores[number] = self.scoring.of_votes(fold, expansion, threads)
            else:
                model = self._fitted(fold, setting, expansion, own, threads)
                scores[number] = self.scoring.of_model(fold, model)
        return scores

    def _inexact(self, piece: Piece, found: Solved, values: Floats) -> Integers:
        """Return the held-out rows whose gains are too inexact to score.

        They can violate nothing, so no recheck clears their rounding, and it grows with C.
        """
        if found.point.error is None:
            return np.empty(0, np.intp)
        errors = found.point.error[:: found.formulation.variables_per_row][piece.held_out]
        harmless = found.tol[piece.problems]
        if isinstance(found.formulation, CClassification):
            harmless = np.maximum(harmless, np.abs(values))
        return np.flatnonzero(~(_LIKELY_SHARE * errors <= harmless))

    def _expansion(
        self, fold: Fold, setting: Setting, engine: Engine, parts: list[tuple[Piece, Solved]]
    ) -> KernelExpansion:
        supports, intercepts = zip(*(_read(engine, *part) for part in parts), strict=True)
        kernel, formulation = setting.kernel, setting.formulation
        return gather_expansion(
            self.X, fold.training, kernel, formulation, supports, np.hstack(intercepts)
        ).on(self.model.device)

    def _fitted(
        self,
        fold: Fold,
        setting: Setting,
        expansion: KernelExpansion,
        parts: list[tuple[Piece, Solved]],
        threads: int,
    ) -> Any:
        """Return the fold's solution as an estimator."""
        model, shape = type(fold.model)(), shape_of(self.X)
        vars(model).update(vars(fold.model), **setting.parameters, n_jobs=threads)
        steps = np.concatenate([found.steps[piece.problems] for piece, found in parts])
        table = np.vstack([_table(found)[piece.problems] for piece, found in parts])
        expansion = expansion.on(devices.CPU)
        model._adopt(
            FittedModel(expansion, setting.formulation, float(model.tol), shape, steps, table)
        )
        model._restore_features({"feature_names": None}, shape)
        if self.scoring.needs_probabilities:
            model.set_params(warm_start=True).fit(self.X, self.y, fold.weights)
        model._restore_features({"feature_names": self.scoring.feature_names}, shape)
        return model


def _read(engine: Engine, piece: Piece, found: Solved) -> tuple[Support, Floats]:
    """Return a piece's coefficients and intercepts."""
    samples, copies = piece.batch.samples, found.formulation.variables_per_row
    beta = found.point.beta[copies * piece.entries.start : copies * piece.entries.stop]
    coefficients = beta if copies == 1 else beta.reshape(-1, copies).sum(axis=1)
    used = np.flatnonzero(coefficients)
    offsets = coefficients[used] * engine.intercept_shifts(samples.rows[used])
    shifts = np.bincount(samples.owners[used], offsets, len(samples))
    support = Support(used, piece.batch.slots[used], samples.rows[used], coefficients[used])
    return support, found.offsets[0, piece.problems] - shifts


def _table(found: Solved) -> Floats:
    violation = Balance.at(found.problems, found.point).violation(found.offsets)
    return tabulate(found.problems, found.point, found.offsets, violation, found.status)
