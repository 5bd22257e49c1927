"""Searching a lattice of settings by climbing, for as far as the score keeps rising.

Good settings lie along a ridge, on which C falls as gamma rises. For each gamma the search starts
on that ridge and climbs along C. It moves on to the next gamma while that pays, so the costly and
hopeless corners are never visited, and no fixed range can cut off the best point.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from widemargin._kernels import scales
from widemargin._meta.tuning.results import Result, beats, best_of
from widemargin._meta.tuning.settings import Axes, Family, Gamma, Setting
from widemargin._meta.tuning.trials import Trial, Trials

# Folds that only steer a search are solved to this many times `tol`, up to a limit.
_SLACK, _ROUGHEST = 20, 0.02
# How far C may go, as a multiple of its natural size, and epsilon, of the targets' deviation.
_C_RANGE, _EPSILON_RANGE = (2.0**-8, 2.0**18), (2.0**-12, 1.0)
_FIRST_C, _FIRST_EPSILON = 2.0, 2.0**-3
# Steps across scores that do not change at all, as when a small C always picks the largest class.
_PLATEAU_STEPS = 4
# Standard errors behind the best, on the ridge, from which no other C is tried for a gamma.
_HOPELESS = 3
_SLIGHT_GAIN = 0.1  # standard errors
# SMO steps for each row. An easy setting takes about one.
_COSTLY_STEPS = 10


class Ladder(NamedTuple):
    """How far the search may go along one axis."""

    least: float
    most: float

    def nearest(self, value: float) -> float:
        return scales.power_of_two(min(max(value, self.least), self.most))

    def next(self, value: Any, factor: float) -> float | None:
        return value * factor if self.least <= value * factor <= self.most else None


class Climb:
    """The search within one family of kernels. Values that the user gave are all tried."""

    def __init__(
        self, trials: Trials, family: Family, axes: Axes, spread: float | None, threads: int
    ) -> None:
        """`spread` is the targets' deviation, or None for classes."""
        self._trials, self._family, self._axes = trials, family, axes
        self._spread, self._threads = spread, threads
        self._sample = scales.Sample.of(family.weights)
        self._natural: dict[Gamma, float] = {}
        self._seen: set[Setting] = set()

    def run(self) -> None:
        axes, spread = self._axes, self._spread
        epsilons = axes.epsilons or [spread and scales.power_of_two(_FIRST_EPSILON * spread)]
        best = best_of([self._over_gamma(epsilon) for epsilon in epsilons])
        if axes.epsilons is None and spread:
            ladder = Ladder(*(spread * share for share in _EPSILON_RANGE))
            found = self._along("epsilon", ladder, best, (2, 1 / 4))
            # A far narrower tube means little noise, which calls for other values of the rest.
            if (found.setting.epsilon or 0) < (best.setting.epsilon or 0) / 4:
                self._over_gamma(found.setting.epsilon, found)

    def _over_gamma(self, epsilon: float | None, start: Trial | None = None) -> Trial:
        if self._axes.gammas is not None:
            columns = [start] if start else []
            for gamma in self._axes.gammas:
                column = self._column(gamma, epsilon, columns[-1] if columns else None)
                columns = [best_of([*columns, column]), column]
            return columns[0]

        least, first, most = self._family.gamma_range(self._sample)
        ladder = Ladder(least, most)
        best = centre = self._column(start.setting.gamma if start else first, epsilon, start)
        for factor in (4, 1 / 4):
            last = centre
            while (gamma := ladder.next(last.setting.gamma, factor)) is not None:
                last = self._column(gamma, epsilon, last, best)
                if beats(last, best):
                    best, before = last, best
                    # Toward the linear kernel, a smooth score can creep up for ever.
                    if _is_chasing_noise(before, best) or (factor < 1 and _is_near(before, best)):
                        break
                # Structure too fine for this gamma looks like noise, so only a clear fall ends a
                # rise.
                elif factor < 1 or _is_clearly_below(last, best):
                    break
            if _is_clearly_below(centre, best):
                break
        return self._along("gamma", ladder, best, (2, 1 / 2), most_steps=1)

    def _column(
        self,
        gamma: Gamma,
        epsilon: float | None,
        neighbour: Trial | None,
        rival: Trial | None = None,
    ) -> Trial:
        """Return the best trial at this gamma, or the first if it is far behind `rival`."""
        natural = self._natural_C(gamma)
        ladder = Ladder(*(natural * share for share in _C_RANGE))
        share = _FIRST_C
        if neighbour:
            share = neighbour.setting.C / self._natural_C(neighbour.setting.gamma)
        if self._axes.Cs is None:
            first = self._try(
                Setting(self._family, ladder.nearest(share * natural), gamma, epsilon), neighbour
            )
            if rival and _is_clearly_below(first, rival, _HOPELESS):
                return first
            return self._along("C", ladder, first, (4, 1 / 4))
        path = [Setting(self._family, C, gamma, epsilon) for C in sorted(self._axes.Cs)]
        return best_of(self._walk(path, None))

    def _along(
        self,
        axis: str,
        ladder: Ladder,
        start: Trial,
        factors: tuple[float, float],
        most_steps: int = 64,
    ) -> Trial:
        """Step by the first factor while that pays, and by the second if it never did."""
        best = start
        for factor in factors:
            last, flat_steps = start, 0
            for _ in range(most_steps):
                value = ladder.next(getattr(last.setting, axis), factor)
                if value is None or (axis == "C" and factor > 1 and not last.is_bounded):
                    break
                change: dict[str, Any] = {axis: value}
                setting = replace(last.setting, **change)
                if setting in self._seen:
                    break
                before, last = last, self._try(setting, last)
                flat_steps = flat_steps + 1 if np.array_equal(last.scores, before.scores) else 0
                if beats(last, best):
                    best = last
                    if factor > 1 and _is_chasing_noise(before, best):
                        break
                elif not 0 < flat_steps < _PLATEAU_STEPS:
                    break
            if best is not start:
                break
        return best

    def _try(self, setting: Setting, start: Trial | None) -> Trial:
        return next(self._walk([setting], start))

    def _walk(self, path: list[Setting], start: Trial | None) -> Iterator[Trial]:
        tol = min(_SLACK * self._trials.model.tol, _ROUGHEST)
        if self._spread:
            # The tolerance is in the targets' units, and must stay well within the tube.
            tol *= min(self._spread, (path[0].epsilon or self._spread / 64) / _FIRST_EPSILON)
        board = self._trials.board
        board.expected = max(board.expected, len(board.results) + 3)
        self._seen.update(path)
        return self._trials.run(path, start, threads=self._threads, least_tol=tol)

    def _natural_C(self, gamma: Gamma) -> float:
        if gamma not in self._natural:
            natural = self._family.natural_C(gamma, self._sample)
            self._natural[gamma] = natural * (self._spread or 1)
        return self._natural[gamma]


def usual_trials(axes: Axes) -> int:
    counts = (len(axes.Cs or range(3)), len(axes.gammas or range(4)), len(axes.epsilons or [0]))
    return int(np.prod(counts)) + 1


def _is_chasing_noise(before: Trial, after: Trial) -> bool:
    """Whether a step gained no more than luck would, where the next is likely to be slow."""
    steps = sum(int(each.steps.sum()) for each in after.solved)
    rows = sum(len(each.coefficients) for each in after.solved)
    return steps > _COSTLY_STEPS * rows and not _is_clearly_below(before, after, 2)


def _is_near(before: Result, after: Result) -> bool:
    """Whether a gain is slight beside how much the score varies from fold to fold."""
    error = after.scores.std() / np.sqrt(len(after.scores))
    return 0 < after.score - before.score < _SLIGHT_GAIN * error


def _is_clearly_below(result: Result, other: Result, errors: float = 1) -> bool:
    """Whether it loses by over so many standard errors, fold against fold."""
    loss = other.scores - result.scores
    # One split gives no spread, so a share of the score stands in for it.
    error = loss.std(ddof=1) / np.sqrt(len(loss)) if len(loss) > 1 else 0.005 * abs(other.score)
    return not loss.mean() <= errors * error
