"""Trials that run on a Dask cluster, through joblib's back end: a task for each path and fold."""

import threading
import time
import uuid
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from widemargin._data.cluster.client import require_same_release, shared
from widemargin._meta.tuning.results import Result, Scoreboard
from widemargin._meta.tuning.scoring import Scoring
from widemargin._meta.tuning.settings import Family, Gamma, Setting
from widemargin._meta.tuning.splits import Fold
from widemargin._meta.tuning.trials import OutOfTime, Trial, Trials
from widemargin._solver.solution import Solution
from widemargin._support.arrays import Floats
from widemargin._support.deadline import Deadline
from widemargin._support.workers import Checkpoint

_POLL_SECONDS = 0.5

# A setting without its data: the family's number, C, gamma and epsilon.
Cell = tuple[int, float, Gamma, float | None]


class Task(NamedTuple):
    fold: int
    path: list[Cell]
    start: tuple[Cell, list[Solution]] | None
    least_tol: float
    wants_solutions: bool
    seconds: float
    may_give_up: bool  # once the search has some result
    alarm: str  # the name of the Dask event that says the search was abandoned


class Outcome(NamedTuple):
    score: Floats
    is_optimal: bool
    steps: int
    solved: list[Solution]
    errors: Sequence[Floats]


class Search:
    """All that a worker needs of one search, which it is sent once."""

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        weights: Floats,
        kernels: list[Any],
        scoring: Scoring,
        splits: list[tuple[Floats, Any]],
    ) -> None:
        self._arguments = model, X, y, weights, kernels, scoring, splits
        self._families = [Family(at, each, model, X, weights) for at, each in enumerate(kernels)]
        folds = [Fold.of(model, y, own, test) for own, test in splits]
        self._trials = Trials(model, X, y, folds, scoring, Deadline(), Scoreboard(1, None))
        # The user's code need not be thread-safe.
        is_native = all(family.is_native for family in self._families)
        self._turn = nullcontext() if is_native else threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Search, self._arguments

    def walk(self, task: Task) -> list[Outcome]:
        """Return an outcome for as many settings of the path as there was time for."""
        board, share = Scoreboard(1, None), slice(task.fold, task.fold + 1)
        trials = replace(self._trials, deadline=Deadline(task.seconds), board=board, share=share)
        path, start, outcomes = [self._setting(cell) for cell in task.path], None, []
        if task.start:
            start = Trial(self._setting(task.start[0]), np.empty(0), True, None, task.start[1])
        if task.may_give_up:
            board.add(Result(replace(path[0], C=0), np.zeros(1), True), [task.fold], 0)
        checkpoint = _listening_for(task.alarm)
        with self._turn, suppress(OutOfTime, CancelledError):
            for trial in trials.run(
                path, start, threads=1, least_tol=task.least_tol, checkpoint=checkpoint
            ):
                steps = sum(int(each.steps.sum()) for each in trial.solved)
                # A copy leaves the cached arrays behind.
                solved = [replace(each) for each in trial.solved if task.wants_solutions]
                outcomes.append(
                    Outcome(trial.scores, trial.is_optimal, steps, solved, trial.errors)
                )
        return outcomes

    def _setting(self, cell: Cell) -> Setting:
        return Setting(self._families[cell[0]], *cell[1:])


@dataclass(frozen=True)
class SpreadTrial(Trial):
    by_fold: list[list[Solution]] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class SpreadTrials(Trials):
    search: Search
    remote: Any  # the same, as a future
    alarm: str

    def run(
        self,
        settings: list[Setting],
        start: Trial | None,
        *,
        threads: int,
        least_tol: float = 0,
        checkpoint: Checkpoint = lambda: None,
    ) -> Iterator[Trial]:
        found = dict(self._spread([settings], start, least_tol, True))
        for place, setting in enumerate(settings):
            if len(found) < len(self.folds) or any(len(own) <= place for own in found.values()):
                raise OutOfTime
            result = self.board.results[setting]
            by_fold = [found[fold][place].solved for fold in sorted(found)]
            solved = [each for own in by_fold for each in own]
            yield SpreadTrial(setting, result.scores, result.is_optimal, None, solved, by_fold)

    def run_all(self, paths: list[list[Setting]]) -> bool:
        """Score every path, and return whether there was time for all."""
        done = sum(len(outcomes) for _, outcomes in self._spread(paths, None, 0, False))
        return done == len(self.folds) * sum(map(len, paths))

    def _spread(
        self, paths: list[list[Setting]], start: Trial | None, least_tol: float, solutions: bool
    ) -> list[tuple[int, list[Outcome]]]:
        """Put the scores on the board, and return each task's fold and outcomes."""
        # With one thread in all, joblib runs the tasks here.
        search = self.remote if effective_n_jobs(-1) > 1 else self.search

        def tasks() -> Iterator[Any]:
            for number, path in enumerate(paths):
                cells = list(map(_cell, path))
                for fold in range(len(self.folds)):
                    has_result = bool(self.board.results)
                    if has_result and self.deadline.has_passed():
                        return
                    earlier = None
                    if isinstance(start, SpreadTrial):
                        earlier = _cell(start.setting), start.by_fold[fold]
                    limits = self.deadline.seconds_left(), has_result, self.alarm
                    task = Task(fold, cells, earlier, least_tol, solutions, *limits)
                    yield delayed(_walk)(search, number, task)

        # Few tasks are sent ahead, so that each starts soon after its time limit was set.
        parallel = Parallel(
            -1, batch_size=1, pre_dispatch="n_jobs", return_as="generator_unordered"
        )
        found, answers = [], parallel(tasks())
        try:
            for number, fold, outcomes in answers:
                for setting, outcome in zip(paths[number], outcomes, strict=False):
                    part = Result(setting, outcome.score, outcome.is_optimal, errors=outcome.errors)
                    self.board.add(part, [fold], outcome.steps)
                found.append((fold, outcomes))
        finally:
            with warnings.catch_warnings(action="ignore"):  # that an interrupt has cancelled tasks
                answers.close()
        return found


@contextmanager
def spread_over(client: Any, trials: Trials, families: list[Family]) -> Iterator[SpreadTrials]:
    """If the block fails or is interrupted, the tasks that are running stop too."""
    from distributed import Event

    require_same_release(client)
    splits = [(fold.weights, fold.test) for fold in trials.folds]
    kernels, alarm = [family.given for family in families], f"widemargin-{uuid.uuid4().hex}"
    data = trials.X, trials.y, families[0].weights
    search = Search(trials.model, *data, kernels, trials.scoring, splits)
    remote = shared(client, search)
    try:
        yield SpreadTrials(**vars(trials), search=search, remote=remote, alarm=alarm)
    except BaseException:
        with suppress(OSError):
            Event(alarm, client).set()
        raise
    finally:
        client.cancel(remote, force=True)


def _cell(setting: Setting) -> Cell:
    return setting.family.number, setting.C, setting.gamma, setting.epsilon


def _walk(search: Search, number: int, task: Task) -> tuple[int, int, list[Outcome]]:
    return number, task.fold, search.walk(task)


def _listening_for(alarm: str) -> Checkpoint:
    from distributed import Event

    due = time.monotonic() + _POLL_SECONDS

    def checkpoint() -> None:
        nonlocal due
        if time.monotonic() >= due:
            if Event(alarm).is_set():
                raise CancelledError
            due = time.monotonic() + _POLL_SECONDS

    return checkpoint
