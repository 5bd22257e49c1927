"""The stages of learning: choose a start, descend, and switch off whatever adds nothing."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from widemargin._kernels.distance import Weighted
from widemargin._meta.learning import expression, likelihood
from widemargin._meta.learning.chart import Chart
from widemargin._meta.learning.criterion import Criterion, Trial
from widemargin._meta.learning.descent import Position, descend
from widemargin._meta.learning.observations import Observations
from widemargin._meta.learning.starts import Starts
from widemargin._support.arrays import Flags, Floats
from widemargin._support.progress import Progress, Watcher

# Totals are sums over the rows, in which a difference of this size can be luck.
_LUCK = 2.0
# The least gain worth further steps. A stage that only prepares another asks for more.
_LEAST_GAIN, _LEAST_GAIN_A_ROW, _HASTE = 0.2, 1e-3, 8
_FINER, _MOST_REFINEMENTS = 6.0, 3
# Of the root mean squared error: about the tube that suits Gaussian noise.
_TUBE_SHARE = 0.7
# Standard errors by which unequal gammas must win. If they do not, so much of their spread is kept.
_CLEAR_WIN, _KEPT_SPREAD = 3.0, 0.25
# Features are dropped together if each has under such a share of the greatest relevance.
_IDLE_SHARES = (0.1, 0.02, 0.003)
_USUAL_TRIALS = 40
# With fewer, solving the folds costs no more than a block of the likelihood does.
_ROWS_FOR_LIKELIHOOD = 1_000


class _Limited(Exception):
    """The search has used up the limit that its `status` names."""


@dataclass
class Search:
    criterion: Criterion
    starts: Starts
    max_iter: int
    watcher: Watcher | None
    status: str = "converged"
    trials: int = 0
    # The values, loss and criterion of the start and of each improvement. The last is `best`.
    history: list[tuple[Floats, float, float]] = field(default_factory=list)
    best: Position = field(init=False)

    def run(self) -> None:
        self._rows = int(self.criterion.folds.test.any(axis=0).sum())
        with suppress(_Limited):
            self._learn_from(self._fitted_start())
            # The user may know better.
            learned = self.best
            self._start_at(self.starts.as_given())
            if self.best is not learned:
                self._learn_from(self.best)
            while self._simplify(self._without_a_term()):
                pass

    def _fitted_start(self) -> Position:
        starts = self.starts
        totals = {flag: self._start_at(starts.fitted(flag, 1)) for flag in starts.shapes()}
        standardise = min(totals, key=totals.__getitem__)
        if not self.history:
            raise ValueError(f"the kernel {starts.kernel!r} overflows on these rows: scale X")
        # Structure that is too fine for a kernel looks like noise, so only a clear rise ends this.
        for power in range(1, _MOST_REFINEMENTS + 1):
            if self._start_at(starts.fitted(standardise, _FINER**power)) > self.best.total + _LUCK:
                break
        if starts.epsilon is None:
            # The loss is all but flat in a tube that is far narrower than the errors.
            error = np.exp(self.best.trial.loss)
            self._start_at(np.append(self.best.trial.values[:-1], _TUBE_SHARE * error))
        return self.best

    def _start_at(self, values: Floats | None) -> float:
        if values is None or any(np.array_equal(values, seen) for seen, *_ in self.history):
            return np.inf
        chart = Chart(self.starts, values)
        return self._visit(chart, np.zeros(len(chart.moves)), None).total

    def _learn_from(self, start: Position) -> None:
        """A gamma for each feature must clearly beat one factor on them all."""
        is_share = start.chart.is_share
        if not (is_share & start.chart.moves).any():
            self._descend(start, start.chart.moves)
            return
        plain = self._descend(start, ~is_share, _HASTE)
        steps = len(self.history)
        shaped = self._descend(self._sorted_out(start), start.chart.moves)
        error = self._rows * self.criterion.standard_error(shaped.trial, plain.trial)
        if plain.total - shaped.total > _CLEAR_WIN * error + _LUCK:
            while self._simplify(self._without_idle_features()):
                pass
            return
        self.best = plain
        del self.history[steps:]
        self._visit(
            plain.chart, np.where(is_share, _KEPT_SPREAD * shaped.point, plain.point), plain
        )
        self._descend(self.best, ~is_share)

    def _sorted_out(self, start: Position) -> Position:
        """Weigh the features against each other, and hold the overall scale.

        With many idle features, a nearly linear kernel would otherwise be a local optimum.
        """
        chart, folds = start.chart, self.criterion.folds
        kernel = expression.at(self.starts.kernel, start.trial.values)
        # The likelihood needs no SVM solved, but it knows only a lone kernel of distances.
        if not isinstance(kernel, Weighted) or len(folds.targets) < _ROWS_FOR_LIKELIHOOD:
            return self._descend(start, chart.is_share, _HASTE)
        data = Observations.of(folds.X, folds.targets, folds.weights)
        gammas = likelihood.weighted(kernel, data, self.criterion.deadline)
        moving, point = np.flatnonzero(chart.is_share & chart.moves), start.point.copy()
        logs = np.log(gammas[moving] / chart.origin[moving])
        point[moving] = logs - np.median(logs)
        return self._visit(chart, point, start)

    def _simplify(self, options: Iterable[tuple[Chart, Floats]]) -> bool:
        """Go on from the first of some smaller kernels that beats the one in hand, if any does."""
        for chart, point in options:
            if self._visit(chart, point, self.best) is self.best:
                self._descend(self.best, chart.moves)
                return True
        return False

    def _without_a_term(self) -> Iterator[tuple[Chart, Floats]]:
        chart, point = self.best.chart, self.best.point
        for term in sorted(chart.terms, key=lambda term: point[term.weight]):
            if chart.moves[term.weight] and chart.moves[term.weights].sum() > 1:
                yield chart.without_term(term), point

    def _without_idle_features(self) -> Iterator[tuple[Chart, Floats]]:
        best = self.best
        relevances = self.criterion.relevances(best.trial).of_all(len(self.starts.variances))
        seen = {best.chart.moves.sum()}
        for share in _IDLE_SHARES:
            is_idle = relevances < share * relevances.max()
            chart, point = best.chart.without_features(is_idle, best.point)
            if chart.moves.sum() not in seen:
                seen.add(chart.moves.sum())
                yield chart, point

    def _descend(self, start: Position, moves: Flags, haste: float = 1) -> Position:
        least_gain = haste * max(_LEAST_GAIN, _LEAST_GAIN_A_ROW * self._rows)

        def visit(point: Floats, near: Position) -> Position:
            return self._visit(start.chart, point, near)

        while True:
            found = descend(start, moves, visit, self._slope, least_gain)
            # Ripples in the loss can teach the optimiser to take tiny steps, so it starts afresh.
            if haste > 1 or start.total - found.total < _HASTE * least_gain:
                return found
            start = found

    def _slope(self, position: Position) -> Floats:
        chart, point = position.chart, position.point
        slope = chart.pulled_back(point, self.criterion.gradient(position.trial))
        return self._rows * slope + chart.penalty(point)[1]

    def _visit(self, chart: Chart, point: Floats, near: Position | None) -> Position:
        trial = self._try(chart.values(point), near.trial if near else None)
        position = Position(chart, point, trial, self._rows * trial.loss + chart.penalty(point)[0])
        if position.total < (self.best.total if self.history else np.inf):
            self.best = position
            self.history.append((trial.values, trial.loss, position.total / self._rows))
        if self.watcher and self.history:
            done, expected = self.trials, max(_USUAL_TRIALS, self.trials + _USUAL_TRIALS // 4)
            self.watcher(Progress(done / expected, done, expected, 0, 0, -self.history[-1][2]))
        return position

    def _try(self, values: Floats, near: Trial | None) -> Trial:
        if self.trials >= self.max_iter and self.history:
            self.status = "max_iter"
            raise _Limited
        self.trials += 1
        trial = self.criterion.trial(values, near)
        # With no result yet, a trial that was cut short must do for one.
        if self.history and self.criterion.deadline.has_passed():
            self.status = "max_time"
            raise _Limited
        return trial
